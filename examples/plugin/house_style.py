import re

from scoregate.extend import Grader, Metric, Scorer, Unscored, Verdict


class Brief(Grader):
    max_words: int = 50

    def grade(self, case, output):
        words = len(output.text.split())
        return Verdict(0 < words <= self.max_words, detail=f"{words} words")


class Citations(Scorer):
    needs = ["output.text", "output.contexts"]

    def metrics(self):
        return [Metric("valid"), Metric("count", bounds=(0, None), secondary=True)]

    def measure(self, case, output):
        cited = [int(number) for number in re.findall(r"\[(\d{1,3})\]", output.text)]
        valid = sum(1 <= number <= len(output.contexts) for number in cited)
        return {"valid": valid / len(cited) if cited else Unscored("no_citation"), "count": len(cited)}
