"""The model's actions, each named as tam's operation is."""

from tests.proof.model import FINISHED, LEASE, TAKEN, TERMINAL, UNSTARTED, VERDICTS, Job, Model, Refusal, Submission

METHODS = {"task.del": "delete", "project.review": "review_project"}
FREE = {"holder": None, "until": None, "length": None, "decision": None}


def after(model, who, operation, arguments):
    """The next model and the id that the answer names, or a Refusal. `model` stays as it is."""
    turn = Turn(model.now, model.jobs, model.review_all)
    turn.who, turn.objections, turn.job = who, {}, None
    arguments = dict(arguments)
    turn.refuse(who.token == "viewer", "a viewer", "forbidden")
    turn.refuse(who.token == "elsewhere", "another project", "not_found")
    if "id" in arguments:
        turn.job = turn.jobs[arguments.pop("id")]
        if operation != "task.restore":
            turn.refuse(turn.job.deleted, "deleted", "not_found")
    getattr(turn, METHODS.get(operation, operation.partition(".")[2]))(**arguments)
    if turn.objections:
        raise Refusal(turn.objections)
    turn.follow_landing(model)
    turn.settle_groups(model)
    for job in turn.live():
        old = model.jobs.get(job.id)
        if not job.is_reserved:
            continue
        if (old.state, old.holder) != (job.state, job.holder) or (model.waits(old) and turn.is_free(job)):
            turn.jobs[job.id] = job._replace(idle_since=model.now)
    return Model(turn.now, turn.jobs, turn.review_all), turn.job and turn.job.id


class Turn(Model):
    def refuse(self, condition, reason, code="conflict"):
        if condition:
            self.objections[reason] = code

    def write(self, **changes):
        self.job = self.jobs[self.job.id] = self.job._replace(revision=self.job.revision + 1, **changes)

    def amend(self, **changes):
        """More of the same write."""
        self.job = self.jobs[self.job.id] = self.job._replace(**changes)

    # Objections that several actions share.

    def only_from(self, *states):
        self.refuse(self.job.state not in states, "state")
        self.fence()

    def follow_landing(self, before):
        """Work that is accepted or finished waits to land, and work that is not wanted is taken out."""
        old = self.job and before.jobs.get(self.job.id)
        unlanded = old and old.landing == self.job.landing in ("in_review", "waiting")
        if unlanded and self.job.state not in (old.state, "submitted"):
            self.amend(landing="waiting" if self.job.state == "completed" else "returned")

    def settle_groups(self, before):
        """A group completes when it stops waiting, and reopens when it gets an unfinished child."""

        def unfinished(model, job):
            return {id for id in model.children(job) if model.jobs[id].state not in FINISHED}

        waited = {job.id for job in before.jobs.values() if before.waits(job)}
        while True:
            for job in self.live():
                old = before.jobs.get(job.id)
                if not (job.group and old):
                    continue
                waited |= {job.id} if self.waits(job) else set()
                worked = any(self.jobs[id].state == "completed" for id in self.children(job))
                if job.state == "completed" and old.state == "completed" and unfinished(self, job):
                    if unfinished(self, job) != unfinished(before, old):
                        self.jobs[job.id] = job._replace(revision=job.revision + 1, **self.reopened())
                        break
                elif job.state in ("planned", "in_progress") and job.id in waited and worked and not self.waits(job):
                    self.jobs[job.id] = job._replace(revision=job.revision + 1, state="completed", **FREE)
                    break
            else:
                return

    @property
    def child_of(self):
        """The task for which a run started the caller."""
        job, who = self.job, self.who
        if not who.run and job.by_run and job.until is not None and who.agent == job.holder:
            return job.id
        return who.child and who.child[0]

    @property
    def carried(self):
        """The attempt that the caller's write is fenced by."""
        return self.who.child[1] if self.who.child and self.who.child[0] == self.job.id else self.who.attempt

    def no_child(self, but_on_its_own=False):
        self.refuse(self.child_of and not (but_on_its_own and self.child_of == self.job.id), "a child", "forbidden")

    def fence(self, running=False):
        running = (self.job.until is not None or running) and self.carried == self.job.attempt
        self.refuse(self.carried is not None and not running, "attempt over")

    def only_leader(self):
        self.refuse(not self.who.leads, "not a leader", "forbidden")

    def only_agent(self):
        self.refuse(not self.who.agent, "no agent", "missing_agent")

    def only_holder(self):
        self.only_agent()
        self.refuse(self.job.holder != self.who.agent, "not the holder")

    def only_holding_worker(self):
        self.only_holder()
        self.refuse(self.who.leads, "not a worker", "forbidden")

    def not_anothers(self):
        held = self.job.holder not in (None, self.who.agent) and not self.lapsed(self.job)
        self.refuse(self.who.agent and held, "held by another")

    def not_unattended_on_a_lease(self):
        leased = self.job.until is not None and not self.lapsed(self.job)
        self.refuse(leased and self.who.unattended, "unattended", "forbidden")

    def not_waiting(self):
        self.refuse(self.who.agent and not self.is_free(self.job), "waiting")

    def not_round_review(self, job=None, *, unattended_too=True):
        if self.reviewed(job or self.job):
            self.refuse(not self.who.leads, "review", "forbidden")
            self.refuse(unattended_too and self.who.unattended, "unattended", "forbidden")

    def names_the_submission(self, submission):
        current = self.job.submission and self.job.submission.id
        self.refuse(submission is not None and submission != current, "stale submission")
        unnamed = self.who.agent and submission is None and self.job.state == "submitted"
        self.refuse(unnamed, "unnamed submission", "invalid")

    def linkable(self, *ids):
        self.refuse(not all(map(self.is_live, ids)), "link to a deleted task", "not_found")
        self.refuse(self.deadlocked(), "deadlock")

    # Working.

    def lease(self, seconds):
        return {"state": "in_progress", "holder": self.who.agent, "until": self.now + seconds, "length": seconds}

    def fail(self):
        """Count a failed attempt; True if that blocked the task."""
        self.amend(failures=self.job.failures + 1)
        if self.job.failures >= 3:
            self.write(state="blocked", **FREE)
        return self.job.failures >= 3

    def claim(self, lease_seconds=LEASE, force=False):
        self.only_agent()
        self.only_from(*UNSTARTED, "in_progress")
        self.no_child(but_on_its_own=True)
        self.not_waiting()
        if not force:
            self.not_anothers()
        if not (self.lapsed(self.job) and self.job.holder != self.who.agent and self.fail()):
            renews = self.carried is not None and self.job.holder == self.who.agent
            self.amend(by_run=self.job.by_run if renews else self.who.run)
            self.write(attempt=self.job.attempt + (not renews), **self.lease(lease_seconds))

    def next(self, claim, lease_seconds=LEASE, tags=()):
        self.only_agent()
        for self.job in self.queue(self.who.agent, tags):  # noqa: B020
            self.claim(lease_seconds)
            if self.job.state == "in_progress":
                return
        self.job = None

    def ack(self, lease_seconds=LEASE):
        self.only_holding_worker()
        if self.job.state == "in_progress" and self.job.until is not None:
            return self.fence()
        self.only_from("assigned")
        self.no_child()
        self.not_waiting()
        return self.write(by_run=self.who.run, attempt=self.job.attempt + 1, **self.lease(lease_seconds))

    def heartbeat(self, lease_seconds=LEASE):
        self.only_holder()
        self.only_from("in_progress")
        self.no_child(but_on_its_own=True)
        self.refuse(self.job.until is None, "no lease")
        self.write(**self.lease(lease_seconds))

    def progress(self, note):
        self.only_holding_worker()
        self.only_from(*TAKEN)
        self.no_child(but_on_its_own=True)
        self.write(**self.lease(self.job.length) if self.job.length else {})

    def release(self, force=False, failed=False):
        self.only_from(*TAKEN)
        self.no_child(but_on_its_own=True)
        self.refuse(self.job.holder is None, "no holder")
        self.refuse(not force and self.job.holder != self.who.agent, "not the holder")
        if not (failed and self.job.state == "in_progress" and self.fail()):
            self.write(state="planned", **FREE)

    def start(self):
        self.only_from(*UNSTARTED)
        self.no_child()
        self.not_anothers()
        self.not_waiting()
        self.write(state="in_progress")

    def say_it_is_done(self):
        """All that a run's agent can do to finish."""
        self.only_holder()
        self.only_from("in_progress")
        self.not_waiting()
        self.write()

    def done(self):
        if self.child_of == self.job.id:
            return self.say_it_is_done()
        self.no_child()
        submitter = self.job.state == "submitted" and self.job.submission.by == self.who.agent
        self.refuse(self.job.state in TERMINAL, "state")
        self.refuse(self.job.state == "submitted" and not submitter, "not the submitter")
        self.fence(running=submitter)
        self.refuse(submitter and self.reviewed(self.job), "own submission", "forbidden")
        self.not_anothers()
        self.not_unattended_on_a_lease()
        self.not_waiting()
        self.not_round_review()
        return self.write(state="completed", **FREE)

    def submit(self, summary, result="SUCCESS"):
        if self.child_of == self.job.id and VERDICTS[result] == "completed":
            return self.say_it_is_done()
        last = self.job.submission
        if last and last[1:] == (result, summary, self.who.agent, False) and self.job.state in ("submitted", *TERMINAL):
            return self.refuse(self.who.leads, "not a worker", "forbidden")
        self.only_holding_worker()
        self.only_from(*TAKEN)
        self.no_child(but_on_its_own=True)
        if VERDICTS[result] == "completed":
            self.not_waiting()
        return self.write(state="submitted", submission=Submission(None, result, summary, self.who.agent), **FREE)

    def ask(self, text):
        same = (each for each in self.job.questions if each[0] == text)
        if not any(answer is None or attempt == self.job.attempt for _, attempt, answer in same):
            self.only_from(*UNSTARTED, "in_progress")
            self.not_anothers()
            self.refuse(self.job.group, "a group")
            self.write(questions=(*self.job.questions, (text, self.job.attempt, None)))

    def answer(self, text):
        questions = list(self.job.questions)
        first = next((place for place, each in enumerate(questions) if each[2] is None), None)
        if first is None and questions and questions[-1][2] == text:
            return
        self.only_leader()
        self.fence()
        self.no_child()
        self.refuse(self.who.unattended, "unattended", "forbidden")
        self.refuse(first is None, "no question")
        if first is not None:
            questions[first] = (*questions[first][:2], text)
            self.write(questions=tuple(questions))
            if self.is_free(self.job):
                self.amend(idle_since=self.now)

    # What only a runner does.

    def hand_in(self, summary, queued=False):
        last = self.job.submission
        if last and last.commit and last[1:4] == ("SUCCESS", summary, self.who.agent):
            return
        self.only_holding_worker()
        self.only_from(*TAKEN)
        self.not_waiting()
        landing = "waiting" if queued and not self.reviewed(self.job) else "in_review"
        submission = Submission(None, "SUCCESS", summary, self.who.agent, commit=True)
        self.write(state="submitted", submission=submission, landing=landing, **FREE)

    def land(self):
        if self.job.landing == "waiting":
            self.write(state="completed", landing="landed")

    def send_back(self, failed=False):
        if self.job.landing == "waiting":
            failures = self.job.failures + failed
            state = "blocked" if failed and failures >= 3 else "planned"
            self.write(state=state, failures=failures, submission=None, landing="returned", **FREE)

    def block(self, reason):
        self.only_from("planned", "in_progress")
        self.write(state="blocked", **FREE)

    def excuse(self):
        if self.job.failures:
            reopens = self.job.state == "blocked" and self.job.failures >= 3
            self.write(**(self.reopened() | FREE if reopens else {}) | {"failures": self.job.failures - 1})

    # Deciding.

    def delegated(self, to):
        return FREE | {
            "state": "assigned" if to else "prepared",
            "holder": to,
            "review": True,
            "decision": self.decision,
        }

    def delegate(self, to=None):
        job = self.job
        taken_up = job.holder and to in (None, job.holder) and not self.lapsed(job)
        in_place = (job.state, job.holder) == ("assigned" if to else "prepared", to)
        if not (self.is_retry(None, "delegate", to) and taken_up) and not in_place:
            self.only_from(*UNSTARTED, "in_progress")
            self.no_child()
            self.refuse(job.group, "a group")
            self.write(**self.delegated(to))

    def is_retry(self, submission, *terms):
        """A leader's last request stands until the task is released, handed in, finished or reopened."""
        self.only_leader()
        self.decision = (terms, self.job.submission and self.job.submission.id)
        last_terms, settled = self.job.decision or (None, None)
        return terms == last_terms and submission in (None, settled)

    def reopened(self):
        return {"state": "planned", "failures": 0, "submission": None}

    def accept(self, submission=None, reopen=False):
        if self.is_retry(submission, "accept", reopen):
            return
        self.refuse(self.who.unattended, "unattended", "forbidden")
        self.only_from("submitted")
        self.names_the_submission(submission)
        if self.job.submission:
            self.refuse(self.job.submission.by == self.who.agent, "own submission", "forbidden")
            if VERDICTS[self.job.submission.result] == "completed":
                self.not_waiting()
            self.write(state=VERDICTS[self.job.submission.result], decision=self.decision)
            if reopen and self.job.state != "completed":
                self.amend(**self.reopened())

    def reject(self, reason, submission=None, to=None, final=False):
        if self.is_retry(submission, "reject", reason, to, final):
            return
        self.only_from("submitted")
        self.names_the_submission(submission)
        self.write(state="revision", decision=self.decision)
        if not final:
            self.amend(**self.reopened() | (self.delegated(to) if to else {}))

    def cancel(self, reason, submission=None, replacement=None):
        if self.is_retry(submission, "cancel", reason, replacement):
            return
        self.refuse(self.job.state in FINISHED, "state")
        self.fence()
        self.names_the_submission(submission)
        if self.job.state in TERMINAL:
            self.amend(**self.reopened())
        self.write(**FREE | {"state": "cancelled", "decision": self.decision})
        if replacement:
            self.not_round_review()
            self.refuse(replacement == self.job.id, "replaces itself", "invalid")
            self.refuse(self.jobs[replacement].state == "cancelled", "cancelled replacement")
            for job in list(self.jobs.values()):
                if self.job.id in job.deps:
                    self.not_round_review(job)
                    deps = job.deps - {self.job.id} | {replacement} - {job.id}
                    self.jobs[job.id] = job._replace(deps=deps, revision=job.revision + 1)
            self.linkable(replacement)

    def reopen(self):
        self.only_from(*TERMINAL)
        self.no_child()
        self.not_round_review(unattended_too=False)
        if self.job.state != "completed":
            self.only_leader()
        self.write(**self.reopened(), decision=None)

    # Planning.

    def add(self, title, depends_on=(), tags=(), **fields):
        id = max(self.jobs, default=0) + 1
        self.job = self.jobs[id] = Job(id, self.now, title, tags=tuple(tags), deps=frozenset(depends_on), **fields)
        self.linkable(*depends_on, *filter(None, [self.job.parent]))
        if self.who.child:
            self.amend(generation=self.jobs[self.who.child[0]].generation + 1)
        if self.job.generation > 2 and not self.job.group:
            self.write(state="blocked")

    def update(self, status=None, no_parent=False, if_revision=None, **fields):
        before = self.job
        finishes = status == "done" and before.state not in FINISHED and not (fields or no_parent)
        if finishes and self.child_of == before.id:
            self.refuse(if_revision not in (None, before.revision), "revision")
            return self.say_it_is_done()
        adopts = (status is None and fields.keys() | ({"parent"} if no_parent else set())) == {"parent"}
        if not (adopts and not self.is_live(before.parent)):
            self.no_child()
        self.not_anothers()
        self.refuse(if_revision not in (None, before.revision), "revision")
        if no_parent:
            fields["parent"] = None
        if "tags" in fields:
            fields["tags"] = tuple(fields["tags"])
        parent = before.parent if self.is_live(before.parent) else None
        moved = fields.get("parent", parent) != parent
        if moved or fields.get("title", before.title) != before.title:
            self.not_round_review()
        if moved and parent:
            self.not_round_review(self.jobs[parent])
        if fields.get("review") is False:
            self.not_round_review()
            self.refuse(self.review_all, "the project's review")
        self.spell(status)
        self.amend(revision=before.revision + 1, **fields)
        if fields.get("parent"):
            self.linkable(fields["parent"])
        return None

    def spell(self, status):
        state = self.job.state
        current = "done" if state in FINISHED else "in-progress" if state in ("in_progress", "submitted") else "todo"
        if status in (None, current):
            self.fence()
        elif status != "todo":
            {"in-progress": self.start, "done": self.done}[status]()
        elif state in FINISHED:
            self.reopen()
        else:
            self.only_from("in_progress")
            self.write(state="planned", **FREE)

    def depend(self, on, remove=False):
        deps = self.job.deps - set(on) if remove else self.job.deps | set(on)
        if deps != self.job.deps:
            self.fence()
            self.not_anothers()
            for id in (self.job.id, *on) if remove else ():
                self.no_child()
                self.not_round_review(self.jobs[id])
            self.write(deps=deps)
        if not remove:
            self.linkable(*on)

    def comment(self, text):
        pass

    def delete(self):
        self.no_child()
        self.fence()
        self.not_anothers()
        self.not_unattended_on_a_lease()
        self.not_round_review()
        # Deleting a task takes away its links.
        for job in self.live():
            if self.job.id in (*job.deps, job.parent) or job.id in (*self.job.deps, self.job.parent):
                self.not_round_review(job)
        self.write(deleted=True)

    def restore(self):
        if self.job.deleted:
            self.no_child()
            self.fence()
            self.not_anothers()
            self.write(deleted=False)
            if self.job.by_run and self.job.until is not None:
                self.amend(state="planned", **FREE)
            self.linkable()

    def review_project(self, name, setting):
        self.only_leader()
        self.refuse(setting == "off" and self.who.unattended, "unattended", "forbidden")
        self.review_all = setting == "on"
