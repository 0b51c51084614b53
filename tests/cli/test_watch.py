import signal

APP = "from words import WORD\n\ndef call_api(prompt, options, context):\n    return {'output': f'{WORD} {prompt}'}\n"


def until_watching(process):
    """What it said on standard error since it last waited."""
    said = ""
    while not (line := process.stderr.readline()).startswith("Watching"):
        assert line, said
        said += line
    return said


def test_each_change_to_a_file_that_the_suite_reads_runs_it_again(cli):
    def save(name, text):
        (cli.path / "draft").write_text(text)
        (cli.path / "draft").replace(cli.path / name)

    def outputs():
        return [result["output"] for result in cli.read()["results"]]

    for name, text in {
        "app.py": APP,
        "words.py": "WORD = 'a'",
        "p.txt": "one {{input}}",
        "1.csv": "input\nx\n",
    }.items():
        save(name, text)
    cli.suite("file://*.csv", prompts=["file://p.txt"], providers=["file://app.py"])
    process = cli.start("eval", "--watch", "-o", "results.json")
    until_watching(process)
    assert outputs() == ["a one x"]

    save("notes.txt", "Not the suite's.")
    save("1.csv", "input\nx\n")
    save("p.txt", "two {{input}}")
    assert (until_watching(process).strip(), outputs()) == ("Changed: p.txt", ["a two x"])

    save("p.txt", "two {{inptu}}")
    assert "Error: " in until_watching(process)
    save("p.txt", "two {{input}}")
    until_watching(process)

    save("words.py", "WORD = 'bb'")
    assert (until_watching(process).strip(), outputs()) == ("Changed: words.py", ["bb two x"])

    save("2.csv", "input\ny\n")
    assert (until_watching(process).strip(), outputs()) == ("Changed: 2.csv", ["bb two x", "bb two y"])

    process.send_signal(signal.SIGINT)
    assert process.communicate()[0].count(" · run ") == 5
    assert process.returncode == 130


def test_with_no_suite_it_says_so_and_ends(cli):
    done = cli("eval", "--watch")

    assert (done.exit_code, "promptgauge init" in done.stderr) == (1, True)
