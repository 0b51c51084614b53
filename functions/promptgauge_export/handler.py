"""What Lambda calls."""

import os

from promptgauge.hosting.aws import open_aws_backend
from promptgauge_export.app import create_handler

handler = create_handler(open_aws_backend(os.environ))
