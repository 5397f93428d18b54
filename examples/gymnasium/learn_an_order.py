"""Learn which waiting task to start, with NumPy alone: `python learn_an_order.py`.

The agent scores each task that can start by a weighted sum of its features. The cross-entropy
method finds the weights: try many, keep the best few, and try again around those.
"""

from functools import partial

import gymnasium
import numpy as np

EXPERIMENT = {
    "cluster": {"pools": [{"count": 4, "cpu": 64, "gpus": 8}]},
    "workload": {
        "arrivals": "poisson",
        "tasks": 200,
        "offered_load": 1.1,
        "mix": [
            {"weight": 6, "gpus": 1, "cpu": 8, "duration_s": {"uniform": ["5m", "2h"]}},
            {"weight": 3, "gpus": 4, "cpu": 32, "duration_s": {"uniform": ["5m", "2h"]}},
            {"weight": 1, "gpus": 8, "cpu": 64, "duration_s": {"uniform": ["5m", "2h"]}},
        ],
    },
}
SLOTS, ROUNDS, TRIED, KEPT, SEEDS_A_ROUND = 16, 6, 16, 4, 4
UNSEEN_SEEDS = range(1000, 1030)  # training takes seeds from 0 up

env = gymnasium.make("schedlab:Scheduling-v0", experiment=EXPERIMENT, slots=SLOTS)
FEATURES = env.unwrapped.task_features
rng = np.random.default_rng(0)


def mean_wait_min(agent, seeds):
    hours = 0
    for seed in seeds:
        observation, info = env.reset(seed=seed)
        is_over = False
        while not is_over:
            action = agent(observation, info["action_mask"])
            observation, reward, terminated, truncated, info = env.step(action)
            hours -= reward
            is_over = terminated or truncated
    return 60 * hours / len(seeds) / EXPERIMENT["workload"]["tasks"]


def best_score(weights, observation, mask):
    tasks = observation[: SLOTS * len(FEATURES)].reshape(SLOTS, -1)
    return np.where(mask[:SLOTS], tasks @ weights, -np.inf).argmax()


def learn():
    mean, spread = np.zeros(len(FEATURES)), np.ones(len(FEATURES))
    for start in range(0, ROUNDS * SEEDS_A_ROUND, SEEDS_A_ROUND):
        seeds = range(start, start + SEEDS_A_ROUND)
        tried = rng.normal(mean, spread, (TRIED, len(FEATURES)))
        waits = [mean_wait_min(partial(best_score, weights), seeds) for weights in tried]
        kept = tried[np.argsort(waits)[:KEPT]]
        mean, spread = kept.mean(axis=0), kept.std(axis=0) + 0.1
    return mean


agents = {
    "random action": lambda _, mask: rng.choice(np.flatnonzero(mask)),
    "random task": lambda _, mask: rng.choice(np.flatnonzero(mask[:SLOTS])),
    "first task": lambda _, mask: 0,
    "learned": partial(best_score, learn()),
}
print(f"Mean wait on {len(UNSEEN_SEEDS)} seeds that training never saw:")
for name, agent in agents.items():
    print(f"{name:14}{mean_wait_min(agent, UNSEEN_SEEDS):6.1f} min")
