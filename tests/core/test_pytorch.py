import torch

from habitcast.core.pytorch import repeatable


def state():
    fill = torch.utils.deterministic.fill_uninitialized_memory
    return torch.get_num_threads(), torch.get_deterministic_debug_mode(), fill, torch.get_rng_state().tolist()


def test_the_gradient_of_indexing_is_the_same_every_time(monkeypatch):
    monkeypatch.setattr("habitcast.core.pytorch.thread_count", lambda: 4)

    def gradient():
        with repeatable(seed=3):
            table = torch.randn(5, 8, requires_grad=True)
            table[torch.randint(5, (200_000,))].backward(torch.randn(200_000, 8))
        return table.grad

    first = gradient()
    assert all(gradient().equal(first) for _ in range(10))


def test_the_callers_state_is_left_alone(monkeypatch):
    before = state()
    monkeypatch.setattr("habitcast.core.pytorch.thread_count", lambda: before[0] + 1)
    with repeatable(seed=3):
        assert all(inside != outside for inside, outside in zip(state(), before, strict=True))
    assert state() == before
