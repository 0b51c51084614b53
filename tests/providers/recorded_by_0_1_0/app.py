import sys


def call_api(prompt, options, context):
    return {"output": f"script {prompt}"}


if __name__ == "__main__":
    sys.stdout.write(f"command {sys.argv[3]}")
