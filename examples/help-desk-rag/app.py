"""A small RAG app with no model: it ranks articles by shared words, and answers with the best sentence of them."""

import json
import re
from pathlib import Path

ARTICLES = json.loads(Path(__file__).with_name("articles.json").read_text("utf-8"))
COMMON = {"a", "an", "the", "i", "my", "is", "are", "do", "does", "can", "to", "of", "for", "in", "on", "how", "what"}


def words(text, stem):
    found = set(re.findall(r"[a-z]+", text.lower())) - COMMON
    return {re.sub(r"(ing|ed|es|e|s)$", "", word) for word in found} if stem else found


def call_api(prompt, options, context):
    stem = options["config"].get("stem", False)

    def overlap(text):
        return len(words(text, stem) & words(prompt, stem))

    ranked = sorted(ARTICLES, key=lambda article: overlap(article["text"]), reverse=True)
    passages = [article for article in ranked[:2] if overlap(article["text"])]
    sentences = [sentence for passage in passages for sentence in re.split(r"(?<=\.) ", passage["text"])]
    answer = max(sentences, key=overlap, default="I do not know.")
    return {"output": answer, "context": passages, "metrics": {"passages": len(passages)}}
