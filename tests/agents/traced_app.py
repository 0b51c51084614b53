"""An app that knows only OpenTelemetry: a script, a program, a service or a function. Its exporter batches."""

import json
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry import propagate, trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor


def exporting(delay_ms, **options):
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(**options), schedule_delay_millis=delay_ms))
    return provider


def work(tracer, city, **root):
    with tracer.start_as_current_span("agent", **root):
        for name in ("find", "book"):
            attributes = {
                "gen_ai.operation.name": "execute_tool",
                "gen_ai.tool.name": name,
                "gen_ai.tool.call.arguments": json.dumps({"city": city}),
                "gen_ai.tool.call.result": "ok",
                "api_key": "written-down",
            }
            with tracer.start_as_current_span(f"execute_tool {name}", attributes=attributes):
                time.sleep(0.02)
        if city == "open":
            tracer.start_span("forgotten")
    return "Booked."


def call_api(prompt, options, context):
    return {"output": work(exporting(60_000).get_tracer("app"), prompt)}


def service(provider):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            city = self.rfile.read(int(self.headers["content-length"])).decode()
            parent = propagate.extract(dict(self.headers))
            said = work(provider.get_tracer("app"), city, context=parent, kind=trace.SpanKind.SERVER)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(said.encode())

        def log_message(self, *_):
            pass

    return ThreadingHTTPServer(("127.0.0.1", 0), Handler)


if __name__ == "__main__":
    sys.stdout.write(call_api(sys.argv[1], {}, {})["output"])
