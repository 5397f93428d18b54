"""What a report says, without its page."""

from schedlab_core.analysis.answer import findings
from schedlab_core.analysis.caveats import caveats
from schedlab_core.analysis.study import Study
from schedlab_core.results.folder import ResultsFolder


def answer_in_words(folder):
    """The report's opening sentences and its warnings, as plain text."""
    results = ResultsFolder(folder)
    if not len(results.summary):
        return []
    study = Study(results)
    verdict = [" ".join(study.verdict.sentences)] if study.verdict else []
    return verdict + [" ".join(finding).strip() for finding in findings(study)] + caveats(study)
