"""Strokes, answers and names, as the browser posts them through widgets/outbox.js.

Each message is numbered, is sent until it is acknowledged, and says what it is about. So it counts
once and in the right place, however slow the connection and wherever the visitor has gone since.
"""

from collections.abc import Mapping
from typing import Any

import streamlit as st

from dashboard import link, visit
from dashboard.desk import Desk
from dashboard.place import Place
from dashboard.text import plain
from engine.errors import InputError
from engine.review import Drafts, Sketch, Topic


def receive(state: Mapping[str, Any] | None) -> bool:
    """Act on what is new in the outbox. True if anything was."""
    outbox, seen = (state or {}).get("outbox") or {}, visit.receipt()
    desk, here, problems = visit.desk(), link.place(), []
    # A batch meant for a lost session or desk may be done with, or lack the name and the drafts.
    # The browser sends a new one when it learns of the loss.
    if (outbox.get("session"), outbox.get("desk")) != (seen["session"], desk.mark):
        return False
    # Nothing below calls Streamlit, which could stop this run in the middle of a message.
    with desk.lock:
        new = [message for message in outbox["messages"] if message["number"] > seen["number"]]
        for message in new:
            seen.update(number=message["number"], refusal={})
            try:
                _act_on(message, desk, here)
            except InputError as error:
                if "topic" in message:
                    seen["refusal"] = {"topic": message["topic"], "reason": str(error)}
                else:
                    problems.append(str(error))
    link.publish()
    for problem in set(problems):
        st.toast(plain(problem), duration="long")
    return bool(new)


def _act_on(message: Mapping[str, Any], desk: Desk, here: Place) -> None:
    if message["kind"] == "name":
        desk.reviewer = " ".join(message["name"].split())
    elif message["kind"] == "stroke":
        settings = here.settings_of(message["source"], message["case"])
        settings["mask"] = Sketch(settings.get("mask", "")).with_step(message["shape"]).text
    else:
        _edit_note(message, desk.drafts_on(message["private"]), desk.reviewer)


def _edit_note(message: Mapping[str, Any], drafts: Drafts, reviewer: str) -> None:
    kind, topic = message["kind"], Topic(*message["topic"])
    drafts.answer(topic, message.get("answers", {}))
    if kind == "region":
        drafts.add_to_region(reviewer, topic, message["shape"], message["aspect"])
    elif kind == "save":
        drafts.save(reviewer, topic, message["case"])
    elif kind == "withdraw":
        drafts.withdraw(reviewer, topic)
    elif kind == "discard":
        drafts.discard(topic)
