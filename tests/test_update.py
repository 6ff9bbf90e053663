"""The update against a second implementation: NumPy in float64, with gradients and Adam worked out by hand."""

import itertools

import numpy as np
import pytest
import torch
from helpers import DEVICE

OBS, ACTIONS, BATCH = 5, 3, 32


def arrays(tensors):
    return [tensor.double().numpy(force=True) for tensor in tensors]


def forward(weights, x):
    """The output, and each layer's input."""
    inputs = []
    for weight, bias in zip(weights[::2], weights[1::2]):
        inputs.append(np.maximum(x, 0) if inputs else x)
        x = inputs[-1] @ weight.T + bias
    return x, inputs


def backward(weights, inputs, gradient):
    """The gradients of the weights, and of the input."""
    gradients = []
    for layer in reversed(range(len(inputs))):
        gradients = [gradient.T @ inputs[layer], gradient.sum(0), *gradients]
        gradient = gradient @ weights[2 * layer] * (inputs[layer] > 0 if layer else 1)
    return gradients, gradient


class Net:
    def __init__(self, module, target):
        self.module, self.target_module = module, target
        self.weights, self.target = arrays(module.parameters()), arrays(target.parameters())
        self.moments, self.steps = [[0, 0] for _ in self.weights], 0

    def adam(self, gradients, rate):
        self.gradients, self.steps = gradients, self.steps + 1
        for weight, gradient, moments in zip(self.weights, gradients, self.moments):
            moments[:] = 0.9 * moments[0] + 0.1 * gradient, 0.999 * moments[1] + 0.001 * gradient**2
            weight -= rate * moments[0] / (1 - 0.9**self.steps) / ((moments[1] / (1 - 0.999**self.steps)) ** 0.5 + 1e-8)


def reference_update(args, actor, critics, batch, unit_noise, step):
    obs, action, reward, next_obs, terminated = arrays(batch)
    next_action = np.tanh(forward(actor.target, next_obs)[0])
    if args.exp_name != "ddpg":
        next_action = (next_action + (args.policy_noise * unit_noise).clip(-args.noise_clip, args.noise_clip)).clip(
            -1, 1
        )
    q = [forward(critic.target, np.hstack([next_obs, next_action]))[0] for critic in critics]
    value = q[0] if args.exp_name == "ddpg" else np.minimum(q[0], q[1])
    if args.exp_name == "ddpg_mme":
        value = 0.5 * value + sum(q[2:]) / (2 * (args.num_critics - 2))
    y = reward + args.gamma * (1 - terminated) * value

    loss = 0
    for critic in critics:
        q, inputs = forward(critic.weights, np.hstack([obs, action]))
        loss += ((q - y) ** 2).mean()
        critic.adam(backward(critic.weights, inputs, 2 * (q - y) / BATCH)[0], args.learning_rate)
    if args.exp_name == "ddpg" or step % args.policy_frequency == 0:
        raw, actor_inputs = forward(actor.weights, obs)
        _, inputs = forward(critics[0].weights, np.hstack([obs, np.tanh(raw)]))
        slope = backward(critics[0].weights, inputs, np.full((BATCH, 1), -1 / BATCH))[1][:, OBS:]
        slope = slope * (1 - np.tanh(raw) ** 2) + args.saturation_penalty * 2 * raw / raw.size
        actor.adam(backward(actor.weights, actor_inputs, slope)[0], args.learning_rate)
        for net in actor, *critics:
            net.target = [args.tau * new + (1 - args.tau) * old for new, old in zip(net.weights, net.target)]
    return loss


def assert_close(actual, expected):
    for tensor, array in zip(arrays(actual), expected, strict=True):
        np.testing.assert_allclose(tensor, array, rtol=1e-3, atol=5e-6)


def random_batch():
    terminated = (torch.rand(BATCH, 1) < 0.3).float()
    obs, next_obs = 3 * torch.randn(2, BATCH, OBS)
    batch = obs, 2 * torch.rand(BATCH, ACTIONS) - 1, torch.randn(BATCH, 1), next_obs, terminated
    return tuple(part.to(DEVICE) for part in batch)


@pytest.mark.parametrize("unusual", [False, True])
def test_consecutive_updates_follow_the_equations(script, unusual):
    settings = {"gamma": 0.8, "tau": 0.3, "learning_rate": 3e-3, "hidden_sizes": (9, 8, 7), "num_critics": 5}
    settings |= {"policy_noise": 0.7, "noise_clip": 0.9, "policy_frequency": 3, "saturation_penalty": 0.2}
    settings = {name: value for name, value in settings.items() if unusual and hasattr(script.Args, name)}
    args = script.Args(**{"device": DEVICE, "hidden_sizes": (16, 12), **settings})
    torch.manual_seed(0)
    agent = script.Agent(args, OBS, ACTIONS)
    with torch.no_grad():  # targets that differ from their networks, so that a mix-up shows
        for weight in (*agent.target_actor.parameters(), *agent.target_critics.parameters()):
            weight += 0.2 * torch.randn_like(weight)
    actor, critics = Net(agent.actor, agent.target_actor), list(map(Net, agent.critics, agent.target_critics))

    for step in range(1, 8):
        batch = random_batch()
        with torch.random.fork_rng(devices=[]):
            unit_noise = torch.randn(BATCH, ACTIONS).numpy()
        loss = agent.update(batch, step)["qf_loss"].item()
        assert loss == pytest.approx(reference_update(args, actor, critics, batch, unit_noise, step))
        for net in actor, *critics:
            assert_close(net.module.parameters(), net.weights)
            assert_close(net.target_module.parameters(), net.target)
            if net.steps:
                assert_close([weight.grad for weight in net.module.parameters()], net.gradients)
    assert actor.steps == 7 // getattr(args, "policy_frequency", 1)


@pytest.mark.parametrize(("penalty", "moves"), [(0, False), (1e-5, True)])
def test_the_penalty_frees_a_saturated_actor(script, penalty, moves):
    agent = script.Agent(script.Args(device=DEVICE, hidden_sizes=(8,), saturation_penalty=penalty), OBS, ACTIONS)
    bias = torch.nn.init.constant_(agent.actor.layers[-1].bias, 30)
    agent.update(random_batch(), step=2)
    assert (bias < 30).tolist() == [moves] * ACTIONS


def test_critics_start_independent_and_targets_as_copies(script):
    agent = script.Agent(script.Args(device=DEVICE), OBS, ACTIONS)
    assert len(agent.critics) == {"ddpg": 1, "td3": 2, "ddpg_mme": 4}[script.Args.exp_name]
    for first, second in itertools.combinations(agent.critics, 2):
        assert not any(map(torch.equal, first.parameters(), second.parameters()))
    for network, target in (agent.actor, agent.target_actor), (agent.critics, agent.target_critics):
        for weight, copy in zip(network.parameters(), target.parameters(), strict=True):
            assert torch.equal(weight, copy) and weight.data_ptr() != copy.data_ptr()


def test_update_stays_on_the_device_and_reads_no_value(script, monkeypatch):
    """Meta tensors have no values to read, and don't mix with the CPU's. Fused Adam doesn't take them."""
    monkeypatch.setattr(torch.optim.Adam, "step", lambda self: None)
    agent = script.Agent(script.Args(device="meta"), OBS, ACTIONS)
    buffer = script.ReplayBuffer(4, OBS, ACTIONS)
    buffer.add(np.zeros(OBS), np.zeros(ACTIONS), 0, np.zeros(OBS), False)
    figures = agent.update(buffer.sample(BATCH, "meta"), step=2)
    assert [figure.device.type for figure in figures.values()] == ["meta"] * 3


def test_defaults_are_the_papers_but_for_the_penalty(script):
    expected = {"hidden_sizes": (400, 300), "learning_rate": 1e-3, "gamma": 0.99, "tau": 0.005, "batch_size": 100}
    expected |= {"buffer_size": 1e6, "total_timesteps": 1e6, "learning_starts": 1e4, "exploration_noise": 0.1}
    expected |= {"eval_frequency": 5000, "eval_episodes": 10, "saturation_penalty": 1e-5}
    if script.Args.exp_name != "ddpg":
        expected |= {"policy_noise": 0.2, "noise_clip": 0.5, "policy_frequency": 2}
    assert {name: getattr(script.Args, name) for name in expected} == expected
