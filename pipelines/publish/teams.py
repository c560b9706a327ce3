"""The Adaptive Card that a Teams workflow needs, since it does not show a message's `text`."""

import html
import json
from urllib.parse import urlsplit

_TRIGGER = "/triggers/manual/paths/invoke"
"""How a workflow's address ends. Its host varies with the tenant and the cloud."""


def body_for(address: str, message: bytes) -> bytes:
    """Other receivers get the message as it is: some give `type` and `attachments` a meaning."""
    if not urlsplit(address).path.rstrip("/").endswith(_TRIGGER):
        return message
    fields = json.loads(message)
    # A TextRun, unlike a TextBlock, is not read as Markdown.
    lines = [
        {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": line}]}
        for line in html.unescape(fields["text"]).split("\n\n")
    ]
    card = {
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.2",
        "body": lines,
    }
    attachment = {
        "contentType": "application/vnd.microsoft.card.adaptive",
        "contentUrl": None,
        "content": card,
    }
    return json.dumps({**fields, "type": "message", "attachments": [attachment]}).encode()
