"""Output for people."""

import json

from tam.cli.invocation import Invocation
from tam.service import Data


def show(invocation: Invocation, data: Data) -> None:
    print(json.dumps(data, indent=2), flush=True)
