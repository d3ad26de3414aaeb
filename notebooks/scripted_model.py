"""A stand-in for a model, so that the optimize notebook needs no key. Its scores say nothing about a model.

It answers with each value of the prompt's examples that the input contains, so more examples help it.
"""

import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread


def answer(messages):
    examples = [json.loads(each["content"]) for each in messages if each["role"] == "assistant"]
    return {
        field: value
        for example in examples
        for field, value in example.items()
        if re.search(rf"\b{re.escape(str(value))}\b", messages[-1]["content"])
    }


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        messages = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"]
        reply = {"role": "assistant", "content": json.dumps(answer(messages))}
        # Words stand in for tokens.
        usage = {
            "prompt_tokens": sum(len(each["content"].split()) for each in messages),
            "completion_tokens": len(reply["content"].split()),
        }
        body = {"choices": [{"index": 0, "message": reply, "finish_reason": "stop"}], "usage": usage}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        """Keep the request log out of the notebook."""


def serve():
    """Listen on this machine until Python exits, and return the base URL."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}/v1"
