"""What the update rule learns in an MDP with two actions and one self-looping state."""

import numpy as np
import pytest
import torch

from engine.agent import learner as learner_module
from engine.agent.config import NetworkDimensions
from engine.agent.exploration import Explorer
from engine.agent.losses import compute_td_losses
from engine.agent.transitions import create_transition_dtype
from engine.setting_enums import DistributionType
from tests.agent.helpers import create_learner
from tests.helpers import create_agent_config

TRANSITION_COUNT = 2000
ALTERNATING_ACTIONS = np.arange(TRANSITION_COUNT) % 2
BLOCK_LENGTH = 10
BASE_SETTINGS = {
    "hidden_dim": 16,
    "batch_size": 64,
    "epochs": 1,
    "updates_per_epoch": 600,
    "replay_capacity": TRANSITION_COUNT,
    "learning_rate": 0.01,
    "weight_decay": 0,
    "use_cql": False,
    "target_update_interval": BLOCK_LENGTH,
    "average_updates": 100,
    "per_beta": 1,
}


def create_dataset(actions, rewards, discount=0.0):
    transitions = np.zeros(TRANSITION_COUNT, create_transition_dtype(1))
    transitions["instance_features"] = 1
    transitions["next_instance_features"] = 1
    transitions["action"] = actions
    transitions["reward"] = rewards
    transitions["discount"] = discount
    return np.random.default_rng(0).permutation(transitions)


def create_risk_dataset(low_risk_action):
    reward_scales = np.where(low_risk_action == ALTERNATING_ACTIONS, 0.2, 2)
    return create_dataset(ALTERNATING_ACTIONS, reward_scales * np.linspace(-1, 1, TRANSITION_COUNT))


BELLMAN_DATASET = create_dataset(ALTERNATING_ACTIONS, ALTERNATING_ACTIONS, discount=0.5)
CVAR_SETTINGS = {"use_cvar_action_selection": True, "huber_kappa": 0.1}
# The dataset and settings of each agent of `trained_learner`.
IQN_AGENTS = {
    "bellman": (BELLMAN_DATASET, {}),
    "uniform": (create_dataset(0, np.linspace(0, 4, TRANSITION_COUNT)), {"huber_kappa": 0.05}),
    "low_risk_0": (create_risk_dataset(0), CVAR_SETTINGS),
    "low_risk_1": (create_risk_dataset(1), CVAR_SETTINGS),
    "without_cql": (create_dataset(1, 0), {}),
    "with_cql": (create_dataset(1, 0), {"use_cql": True}),
}
AGENT_INDICES = {name: index for index, name in enumerate(IQN_AGENTS)}


def create_mdp_learner(*agents):
    """Each of `agents` is a dataset and a dictionary of settings."""
    configs = [create_agent_config(**BASE_SETTINGS | overrides) for _, overrides in agents]
    feature_tables = [np.ones((1, 1), np.float32)] * len(agents)
    datasets = [dataset for dataset, _ in agents]
    return create_learner(NetworkDimensions(2, 2, 1), configs, feature_tables, datasets)


def train_learner(learner):
    for _ in range(learner.configs[0].updates_per_epoch // BLOCK_LENGTH):
        learner.run_updates(BLOCK_LENGTH)
    return learner


def compute_returns(learner, taus):
    agent_count = len(learner.configs)
    agent_taus = torch.tensor(taus).expand(agent_count, 1, -1)
    return learner.averaged_network.forward(torch.ones(agent_count, 1, 2), agent_taus)


def compute_q_values(learner, agent=0, alpha=1.0):
    taus = learner.configs[0].compute_tau_midpoints(alpha)
    return compute_returns(learner, taus).compute_q_values()[agent, :, 0].tolist()


@pytest.fixture(scope="module")
def trained_learner():
    learner = create_mdp_learner(*IQN_AGENTS.values())
    offline_dataset = np.resize(create_dataset(0, 0), learner.configs[0].offline_capacity)
    for name in ("without_cql", "with_cql"):
        learner.sampler.set_offline_dataset(AGENT_INDICES[name], offline_dataset)
    return train_learner(learner)


def test_iqn_converges_to_bellman_values(trained_learner):
    # Q(1) = 1 / (1 - 0.5), and Q(0) is lower by one reward.
    q_values = compute_q_values(trained_learner, AGENT_INDICES["bellman"])
    assert q_values == pytest.approx([1, 2], abs=0.05)


@pytest.mark.parametrize("distribution_type", [DistributionType.HUBER, DistributionType.MSE])
def test_scalar_network_converges_to_bellman_values(distribution_type):
    overrides = {"distribution_type": distribution_type, "updates_per_epoch": 300}
    learner = train_learner(create_mdp_learner((BELLMAN_DATASET, overrides)))
    assert compute_q_values(learner) == pytest.approx([1, 2], abs=0.05)


def test_iqn_learns_quantiles_of_uniform_reward(trained_learner):
    returns = compute_returns(trained_learner, [0.125, 0.375, 0.625, 0.875])
    quantiles = returns.compute_quantiles(torch.zeros(len(IQN_AGENTS), 1, dtype=torch.long))
    actual = quantiles[AGENT_INDICES["uniform"], :, 0].tolist()
    assert actual == pytest.approx([0.5, 1.5, 2.5, 3.5], abs=0.15)


@pytest.mark.parametrize("low_risk_action", [0, 1])
def test_cvar_selects_lower_risk_action_when_means_are_equal(trained_learner, low_risk_action):
    agent = AGENT_INDICES[f"low_risk_{low_risk_action}"]
    assert compute_q_values(trained_learner, agent) == pytest.approx([0, 0], abs=0.1)
    cvars = compute_q_values(trained_learner, agent, alpha=0.05)
    assert cvars[low_risk_action] == pytest.approx(-0.19, abs=0.2)
    assert cvars[1 - low_risk_action] == pytest.approx(-1.9, abs=0.2)

    rows = np.zeros((len(IQN_AGENTS), 50), np.int64)
    actions = Explorer(trained_learner).select_actions(rows, np.ones((*rows.shape, 1), np.float32))
    assert actions[agent].tolist() == [low_risk_action] * 50


def test_cql_penalises_action_that_occurs_only_in_replay_buffer(trained_learner):
    unpenalised_values = compute_q_values(trained_learner, AGENT_INDICES["without_cql"])
    assert unpenalised_values == pytest.approx([0, 0], abs=0.02)
    offline_value, replay_value = compute_q_values(trained_learner, AGENT_INDICES["with_cql"])
    assert offline_value > replay_value + 0.1


def test_td_targets_use_online_action_and_target_value():
    learner = create_mdp_learner((create_dataset(0, 1, discount=0.5), {}))
    for network, biases in ((learner.online, [0, 1, -1]), (learner.target, [10, -4, 4])):
        network.head.weight_mu.data.zero_()
        network.head.bias_mu.data[0, :3, 0] = torch.tensor(biases)
    uniform_samples = torch.zeros(1, 2, learner.configs[0].replay_count)
    batches = learner.sampler.sample(uniform_samples, torch.ones(1, 1, 1))
    targets = torch.stack(learner.compute_td_targets(batches, learner.selection_taus))
    assert targets.unique().tolist() == [1 + 0.5 * 6]  # the target network's maximum is 14


@pytest.mark.parametrize(
    ("block_length", "expected_update_counts"),
    [(1, [[3, 6, 9, 12], [5, 10]]), (2, [[4, 6, 10, 12], [6, 10]])],
)
def test_target_network_is_synchronised_after_block_that_completes_interval(
    block_length, expected_update_counts
):
    agents = [(BELLMAN_DATASET, {"target_update_interval": interval}) for interval in (3, 5)]
    learner = create_mdp_learner(*agents)
    update_counts = [[], []]
    while learner.update_count < 12:
        learner.run_updates(block_length)
        for agent, counts in enumerate(update_counts):
            online_weight = learner.online.head.weight_mu[agent]
            if torch.equal(online_weight, learner.target.head.weight_mu[agent]):
                counts.append(learner.update_count)
    assert update_counts == expected_update_counts


def test_update_samples_distinct_uniform_taus_per_row(monkeypatch):
    sampled_taus = []

    def record_taus(distribution_type, predicted, targets, taus, kappa):
        sampled_taus.append(taus[0])
        return compute_td_losses(distribution_type, predicted, targets, taus, kappa)

    monkeypatch.setattr(learner_module, "compute_td_losses", record_taus)
    train_learner(create_mdp_learner((BELLMAN_DATASET, {"updates_per_epoch": 100})))
    taus = torch.stack(sampled_taus)
    assert len(taus[0].T.unique(dim=0)) > 60
    bin_frequencies = taus.histc(bins=5, min=0, max=1) / taus.numel()
    assert bin_frequencies.tolist() == pytest.approx([0.2] * 5, abs=0.01)


def test_importance_weights_correct_prioritised_sampling_bias():
    # The rare large rewards are oversampled; only the importance weights restore the mean of 1.
    dataset = create_dataset(0, 10 * (np.arange(TRANSITION_COUNT) % 10 == 0))
    overrides = {
        "per_alpha": 1,
        "logged_share": 0.01,
        "distribution_type": "mse",
        "max_grad_norm": 1e3,
    }
    learner = train_learner(create_mdp_learner((dataset, overrides)))
    replay = learner.sampler.replay
    is_large = torch.from_numpy(dataset["reward"] > 0)
    assert replay.priorities[0, is_large].sum() / replay.priorities.sum() > 0.4
    assert compute_q_values(learner)[0] == pytest.approx(1, abs=0.2)


def test_sampler_reads_offline_dataset_in_order_before_replay_rows():
    overrides = {"batch_size": 4, "logged_share": 0.75, "updates_per_epoch": 2}
    sampler = create_mdp_learner((create_dataset(0, -1), overrides)).sampler
    offline_dataset = create_dataset(0, 0)[:6]
    offline_dataset["reward"] = np.arange(6)
    sampler.set_offline_dataset(0, offline_dataset)
    batches = sampler.sample(torch.zeros(1, 3, 1), torch.ones(1, 1, 1))
    assert batches.rewards[0].tolist() == [[0, 1, 2, -1], [3, 4, 5, -1], [0, 1, 2, -1]]


def test_curiosity_changes_actions_until_its_weight_decays_to_zero():
    overrides = {"noisy_sigma": 0, "curiosity_weight": 100, "curiosity_fade": 0.5}
    learner = create_mdp_learner((BELLMAN_DATASET, overrides))
    explorer = Explorer(learner)
    rows = np.zeros((1, 500), np.int64)
    features = np.random.default_rng(0).standard_normal((1, 500, 1), np.float32)
    states = learner.sampler.build_states(torch.from_numpy(rows), torch.from_numpy(features))
    greedy_actions = learner.online.forward(states, learner.selection_taus).select_greedy_actions()
    assert explorer.select_actions(rows, features).tolist() != greedy_actions.tolist()
    assert learner.schedules.compute_curiosity_weights(150).tolist() == [50]

    # Equality also shows that there is no epsilon-greedy exploration.
    learner.update_count = 300
    assert explorer.select_actions(rows, features).tolist() == greedy_actions.tolist()


@pytest.mark.parametrize("distribution_type", DistributionType)
@pytest.mark.parametrize("reward", [np.nan, np.inf])
def test_run_updates_reports_agent_with_non_finite_reward(distribution_type, reward):
    overrides = {"distribution_type": distribution_type}
    learner = create_mdp_learner(
        (create_dataset(0, reward), overrides), (BELLMAN_DATASET, overrides)
    )
    assert learner.run_updates(1).is_finite.tolist() == [False, True]
