"""Chooses few combinations that between them hold every pair of values."""

import itertools
import random


def pairs_of(combination):
    """Each value comes with its position, as two columns may spell one alike."""
    return set(itertools.combinations(enumerate(combination), 2))


def cover(scenes, seed, costly=()):
    """scenes maps each scene, a tuple, to the groups of watchers that may share one run of it.
    Returns runs, each a scene and a list of watchers, that hold every pair of values that any
    scene holds with any of its watchers. A run that is needed only for its scene gets one watcher,
    at random among those that are not costly."""
    runs = [(scene, group) for scene, groups in scenes.items() for group in groups]
    chance = random.Random(seed)
    chance.shuffle(runs)
    pairs = {(scene, watcher): pairs_of((*scene, watcher))
             for scene, group in runs for watcher in group}
    missing, chosen = set().union(*pairs.values()), []

    def rate(scene, group):
        """The new pairs within the scene, and the most that one watcher adds, and which do."""
        of_scene = len(pairs_of(scene) & missing)
        gains = {watcher: len(pairs[scene, watcher] & missing) - of_scene for watcher in group}
        best = max(gains.values())
        return of_scene, best, [watcher for watcher in group if gains[watcher] == best]

    while missing:
        scene, _, best, watchers = max(
            ((scene, *rate(scene, group)) for scene, group in runs),
            key=lambda rated: (rated[1] + rated[2], len(rated[3])))
        if not best:
            watchers = [chance.choice([each for each in watchers if each not in costly])]
        chosen.append((scene, watchers))
        missing.difference_update(*(pairs[scene, watcher] for watcher in watchers))
    return chosen
