"""`serve --notify`: Prefect's own automations, which post to a webhook when a suite's runs go wrong.

They answer to events that `serve` sends. Prefect's own event for a run's end is held back for 15 minutes, or lost in a
restart, whenever its server has not seen the event before it. A run that was scheduled a moment ago has none.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from functools import partial
from html import escape
from typing import Any
from uuid import UUID, uuid5

from prefect import State, get_client
from prefect.blocks.webhook import Webhook
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.objects import FlowRun
from prefect.events import Event
from prefect.events.actions import CallWebhook
from prefect.events.schemas.automations import AutomationCore, EventTrigger, Posture
from prefect.exceptions import ObjectNotFound

from scoregate.core.wording import duration
from scoregate.flows.reporter import FOLDER_LABEL
from scoregate.flows.schedules import two_periods

_PASSED, _NOT_PASSED, _BROKE = (f"scoregate.run.{end}" for end in ("passed", "not-passed", "broke"))
_SHORTEST_SILENCE = timedelta(seconds=10)


def set_up_notices(suite: str, deployments: Sequence[UUID], url: str | None) -> None:
    """`suite` is a slug, and the first deployment its scheduled one. With no `url`, an earlier set-up is removed."""
    name = f"scoregate-{suite}"
    with get_client(sync_client=True) as client:
        rules: dict[str, tuple[EventTrigger, list[CallWebhook]]] = {}
        if url:
            # The URL is a secret field of the block, which Prefect encrypts and does not show.
            block: Any = Webhook.model_validate({"url": url, "headers": {"Content-Type": "application/json"}})
            post = partial(CallWebhook, block_document_id=block.save(name, overwrite=True, _sync=True))
            payload = f'{{"text": {{{{ ("scoregate: a run of {suite} " ~ event.payload.text) | tojson }}}}}}'
            rules["bad-end"] = _trigger(deployments, expect={_NOT_PASSED, _BROKE}), [post(payload=payload)]
            for entry in client.read_deployment(deployments[0]).schedules:
                within, finished = max(two_periods(entry.schedule), _SHORTEST_SILENCE), {_PASSED, _NOT_PASSED}
                text = f"scoregate: no scheduled run of {suite} has finished for {duration(within.total_seconds())}."
                trigger = _trigger(
                    deployments[:1], after=finished, expect=finished, posture=Posture.Proactive, within=within
                )
                rules["silence"] = trigger, [post(payload=json.dumps({"text": text}))]
        for kind in "bad-end", "silence":
            _replace(client, f"{name}-{kind}", rules.get(kind))
        if not url:
            with suppress(ObjectNotFound):
                client.delete_block_document(client.read_block_document_by_name(name, "webhook").id)


def announce(client: SyncPrefectClient, run: FlowRun, state: State[Any]) -> None:
    """The event's id follows from the state's, so the server takes it once however often it is sent."""
    text, folder = (
        f"ended as {state.name}. {state.message or ''}".strip(),
        str((run.labels or {}).get(FOLDER_LABEL, "")),
    )
    if folder not in text:
        text += f" Its folder is {folder}."
    has_verdict = state.name in ("GateFailed", "GateUnknown")
    event = {
        "id": uuid5(state.id, "scoregate"),
        "event": _PASSED if state.is_completed() else _NOT_PASSED if has_verdict else _BROKE,
        "resource": {"prefect.resource.id": f"prefect.deployment.{run.deployment_id}"},
        "related": [{"prefect.resource.id": f"prefect.flow-run.{run.id}", "prefect.resource.role": "flow-run"}],
        # Slack takes `<…>` for a link or a mention, and a reason may quote users' text.
        "payload": {"text": escape(text, quote=False)},
    }
    client.request("POST", "/events", json=[Event.model_validate(event).model_dump(mode="json")])


def _trigger(deployments: Sequence[UUID], **options: object) -> EventTrigger:
    match = {"prefect.resource.id": [f"prefect.deployment.{one}" for one in deployments]}
    return EventTrigger.model_validate({"match": match, **options})


def _replace(client: SyncPrefectClient, name: str, rule: tuple[EventTrigger, list[Any]] | None) -> None:
    """One that is as it should be stays, and so goes on counting its time when `serve` is restarted."""
    for old in client.read_automations_by_name(name):
        if (old.trigger, old.actions) == rule:
            rule = None
        else:
            client.delete_automation(old.id)
    if rule:
        client.create_automation(AutomationCore(name=name, trigger=rule[0], actions=rule[1]))
