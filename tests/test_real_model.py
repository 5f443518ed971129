"""Optional: a real small model, whose replies fit the schema and are mostly foolish.

docs/models.md says how to serve one. Then give its address in SEGMENTRY_TEST_MODEL_URL.
"""

import os

import pytest

from tests.support import agreement, segments_in

URL = os.environ.get("SEGMENTRY_TEST_MODEL_URL")


@pytest.mark.skipif(not URL, reason="optional: SEGMENTRY_TEST_MODEL_URL names no model server")
def test_a_foolish_model_costs_only_wording(segment, shop):
    """Three calls, since each takes up to a minute on two cores."""
    result = segment(shop[0], model="openai/any", api_base=URL, model_timeout=300, max_calls=3)
    assert result.llm_usage["completion_tokens"] > 0
    assert agreement(shop[1], segments_in(result.folder)) > 0.9
    assert len({persona.name.casefold() for persona in result.personas.values()}) == 3
