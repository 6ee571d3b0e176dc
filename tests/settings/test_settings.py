import pytest

from tam.errors import Invalid
from tam.settings import load_settings, redacted, scrubbed


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ada:s3cret@db/tam",
        "postgres://ada:s3cret@x/y@db:5432/tam",
        "postgresql://db/tam?user=ada&password=s3cret",
        "postgresql://ada:s3%63ret@db/tam?sslpassword=s3cret&x=1",
    ],
)
def test_no_spelling_of_a_password_is_shown(url):
    shown = redacted(url) + repr(load_settings(db=url)) + scrubbed(f"cannot reach {url} with s3cret", url)
    assert "s3" not in shown and "db" in redacted(url)


@pytest.mark.parametrize("database", ["mysql://ada:s3cret@db/tam", "host=db password=s3cret"])
def test_another_kind_of_address_is_not_taken_for_a_file(database):
    with pytest.raises(Invalid) as refusal:
        load_settings(db=database)
    assert "s3cret" not in refusal.value.message


def test_the_attempt_variable_fences_one_task_and_makes_a_worker():
    settings = load_settings(role="leader", env={"TAM_TASK_ID": "7", "TAM_ATTEMPT": "2"})
    assert (settings.attempt, settings.attempt_task, settings.role) == (2, 7, "worker")
    assert load_settings(env={"TAM_ATTEMPT": "2"}).attempt is None
