"""A webhook receiver: it checks each event's signature, then prints its type, its alert's id and the message.

Usage: WEBHOOK_SECRET=whsec_... python receiver.py PORT
"""

import os
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

from standardwebhooks import Webhook, WebhookVerificationError

webhook = Webhook(os.environ["WEBHOOK_SECRET"])


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            event = webhook.verify(body, dict(self.headers))
        except WebhookVerificationError:
            self.send_error(401, "The signature is not valid")
            return
        alert = event["data"]
        print(event["type"], alert["id"], alert["message"], flush=True)
        self.send_response(204)
        self.end_headers()

    def log_request(self, code="-", size="-"):
        """Logs only errors, so that the events stand out."""


HTTPServer(("127.0.0.1", int(sys.argv[1])), Receiver).serve_forever()
