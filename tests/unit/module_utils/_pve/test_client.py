import pytest

from ansible_collections.userquota.core.plugins.module_utils._core.errors import QuotaError
from ansible_collections.userquota.core.plugins.module_utils._pve.api.client import ApiError, Client, path_of

LOCKED = (500, "cfs-lock 'file-user_cfg' error: got lock request timeout")


def client_that_gets(*replies):
    left, pauses = list(replies), []

    def transport(method, path, _params):
        reply = left.pop(0)
        if isinstance(reply, tuple):
            raise ApiError(method, path, *reply)
        return reply

    return Client(transport, sleep=pauses.append), pauses


@pytest.mark.parametrize("bad", [(500, "oops"), (595, "no route"), (None, "dropped"), None, {"a": 1}, [{"b": 1}], [1]])
def test_a_read_is_tried_three_times_with_growing_pauses(bad):
    client, pauses = client_that_gets(bad, bad, [{"a": 1}])
    assert client.rows("/x", "a") == [{"a": 1}]
    assert pauses[0] < pauses[1]
    with pytest.raises(ApiError):
        client_that_gets(bad, bad, bad)[0].rows("/x", "a")


@pytest.mark.parametrize("final", [(403, "denied"), (401, "who"), (400, "bad"), (500, "pool 'x' does not exist")])
def test_a_final_answer_is_not_asked_again(final):
    with pytest.raises(ApiError):
        client_that_gets(final, [])[0].rows("/x")


def test_a_write_that_may_have_been_applied_is_sent_again_only_if_that_is_harmless():
    with pytest.raises(ApiError):
        client_that_gets((596, "broken pipe"), "done")[0].write("POST", "/x", {})
    assert client_that_gets((596, "broken pipe"), "done")[0].write("PUT", "/x", {}, repeatable=True) == "done"
    assert client_that_gets(LOCKED, "done")[0].write("POST", "/x", {}) == "done"


def test_an_id_stays_one_segment_of_the_path():
    assert path_of("nodes", "../access?x=#", "a@pam") == "/nodes/..%2Faccess%3Fx%3D%23/a@pam"
    with pytest.raises(QuotaError):
        path_of("nodes", "..")
