"""A loopback server that speaks Ollama's protocol, for faults and for replaying the shipped priors."""

import json
import random
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from mesa_tima.priors import Priors
from mesa_tima.vocabulary import CATEGORIES, LEVELS, PERSONA, RACES

HANG, DROP = object(), object()


class OllamaStub(ThreadingHTTPServer):
    """`answer(request)` gives the model's text, a dict of response fields, an HTTP status, HANG or DROP."""

    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer, self.requests, self.models = answer, [], {"stub:latest": "digest-1"}
        self.host = f"http://127.0.0.1:{self.server_port}"
        self.stopped = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def handle_error(self, request, client_address):
        """Clients are killed and time out on purpose."""

    def server_close(self):
        self.stopped.set()
        self.shutdown()
        super().server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self._send(200, {"models": [{"model": k, "digest": v} for k, v in self.server.models.items()]})

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        answer = self.server.answer(request)
        if answer is HANG:
            self.server.stopped.wait()
        if answer in (HANG, DROP):
            self.close_connection = True
        elif isinstance(answer, int):
            self._send(
                answer, {"error": f"model '{request['model']}' not found" if answer == 404 else "oops"}
            )
        elif isinstance(answer, dict):
            self._send(200, {"message": {"role": "assistant", "content": ""}, **answer})
        else:
            self._send(200, {"message": {"role": "assistant", "content": answer}})

    def _send(self, status, body):
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass


def question(request):
    return request["messages"][-1]["content"]


def persona_in(request):
    """Read the persona back from the prompt's words, in any wording, as a model would have to."""
    text = question(request).replace("neither white nor black", "other").replace("has no job", "not employed")
    patterns = {name: rf"\b({'|'.join(values)})\b" for name, values in PERSONA.items()}
    return (
        *(re.search(patterns[name], text)[1] for name in ("sex", "age", "race", "industry")),
        *re.findall(patterns["income"], text)[:2],
    )


def replay():
    """A model that answers with the shipped routine row or, in any scenario, with the pandemic row."""
    rows = {
        name: Priors.load(name).table.set_index(list(PERSONA)).to_dict("index")
        for name in ("routine", "pandemic")
    }

    def answer(request):
        in_scenario = "stay_local" in request["format"]["properties"]
        persona = persona_in(request)
        row = {k: round(100 * v) for k, v in rows["pandemic" if in_scenario else "routine"][persona].items()}
        groups = {"interest": CATEGORIES, "income": LEVELS, "race": RACES}
        reply = {group: {key: row[f"{group}_{key}"] for key in keys} for group, keys in groups.items()}
        reply |= {"reason": f"I am {persona[1]}.", "explore": [row[f"explore_{n}"] for n in range(0, 30, 5)]}
        return json.dumps(reply | ({"stay_local": row["alpha_multiplier"]} if in_scenario else {}))

    return answer


def first_tokens(**logprobs):
    top = [{"token": token, "logprob": logprob} for token, logprob in logprobs.items()]
    return {"logprobs": [top[0] | {"top_logprobs": top}]}


def any_instance(schema, rng):
    if "enum" in schema or "const" in schema:
        return rng.choice(schema.get("enum") or [schema["const"]])
    match schema["type"]:
        case "object":
            return {name: any_instance(field, rng) for name, field in schema["properties"].items()}
        case "array":
            fields = schema.get("prefixItems") or [schema["items"]] * schema["minItems"]
            return [any_instance(field, rng) for field in fields]
        case "integer":
            return rng.randint(schema["minimum"], schema["maximum"])
    return f"Some words {rng.randrange(10**6)}."


def at_random(request):
    """Any valid reply, the same for the same prompt. A plan's stops are in order, from 07:00 to 22:00."""
    rng = random.Random(str(request["messages"]))
    reply = any_instance(request["format"], rng)
    if stops := reply.get("stops"):
        for stop, slot in zip(stops, sorted(rng.sample(range(42, 132), len(stops))), strict=True):
            stop[0] = f"{slot // 6:02}:{slot % 6}0"
    return json.dumps(reply)


def asked(request):
    """The reply's first key, which tells a model's steps apart."""
    return next(iter(request["format"]["properties"]))
