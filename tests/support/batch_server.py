"""OpenAI's Batch API, as a way for a `ChatServer` to respond."""

import json
from email import message_from_bytes

from tests.support.chat_server import Call, Response, obedient, problem


class BatchApi:
    """`respond` answers each line, or gives None to leave it out. A batch is in progress until there is an `ending`."""

    def __init__(self, respond=obedient, ending="completed"):
        self.respond, self.ending = respond, ending
        self.files, self.batches, self.lines, self.deleted = {}, {}, [], []

    def __call__(self, call):
        match call.method, call.path.partition("?")[0].split("/")[2:]:
            case "POST", ["files"]:
                form = message_from_bytes(f"Content-Type: {call.headers['content-type']}\n\n".encode() + call.body)
                (part,) = (one for one in form.get_payload() if one.get_filename())
                return Response({"id": self._stored(part.get_payload(decode=True).decode())})
            case "POST", ["batches"]:
                name = f"batch_{len(self.batches)}"
                self.batches[name] = {**call.body, "id": name, "status": "in_progress", **self._results(call.body)}
                return Response(self.batches[name])
            case "GET", ["batches"]:
                return Response({"object": "list", "data": list(self.batches.values())})
            case "GET", ["batches", name]:
                return Response(self.batches[name] | {"status": self.ending or "in_progress"})
            case "GET", ["files", name, "content"]:
                return Response(self.files[name])
            case "DELETE", ["files", name]:
                self.deleted.append(name)
                return Response({"id": name, "deleted": True})
        return problem(404)

    def _stored(self, text):
        self.files[name := f"file-{len(self.files)}"] = text
        return name

    def _results(self, batch):
        files = {"output_file_id": "", "error_file_id": ""}
        for line in map(json.loads, reversed(self.files[batch["input_file_id"]].splitlines())):
            assert line["url"] == batch["endpoint"]
            self.lines.append(line)
            if response := self.respond(Call(line["url"], {}, line["body"], self.lines.count(line), 0)):
                outcome = {"status_code": response.status, "body": response.body}
                result = json.dumps({"custom_id": line["custom_id"], "response": outcome, "error": None})
                files["output_file_id" if response.status == 200 else "error_file_id"] += result + "\n"
        return {name: self._stored(text) for name, text in files.items() if text}
