"""Ordered sets of tasks, as treaps in arrays (Seidel and Aragon, "Randomized Search Trees").

A forest holds many trees, and an item is in at most one of them. Items are ordered by their key,
then their number. Each also has a value, and a tree finds the next item whose value is within a
limit. Every operation takes logarithmic time, which keeps a long backlog cheap.
"""

import numpy as np

from schedlab_core.compiled import Struct, array, inline_kernel, small_kernel
from schedlab_core.records import NONE, Ints, Records, record

LINK = record("key value least rank parent left right")  # least: of the values below and here


class Forest(Struct):
    links: Records = array(LINK)
    roots: Ints = array()

    def __init__(self, trees: int, items: int) -> None:
        super().__init__(links=np.empty(items, LINK), roots=np.full(trees, NONE))


@inline_kernel
def scramble(number: int) -> int:
    """A 32-bit hash whose steps all fit an int64."""
    number &= 0xFFFFFFFF
    number = ((number ^ (number >> 16)) * 0x45D9F3B) & 0xFFFFFFFF
    number = ((number ^ (number >> 16)) * 0x45D9F3B) & 0xFFFFFFFF
    return number ^ (number >> 16)


@inline_kernel
def precedes(forest: Forest, item: int, other: int) -> bool:
    key: int = forest.links[item]["key"]
    other_key: int = forest.links[other]["key"]
    return key < other_key or (key == other_key and item < other)


@small_kernel
def insert(forest: Forest, tree: int, item: int, key: int, value: int) -> None:
    links = forest.links
    link = links[item]
    link["key"] = key
    link["value"] = link["least"] = value
    link["rank"] = scramble(item)
    link["left"] = link["right"] = NONE
    parent, below, to_left = NONE, forest.roots[tree], False
    while below != NONE:
        parent = below
        above = links[parent]
        if value < above["least"]:
            above["least"] = value
        to_left = precedes(forest, item, parent)
        below = above["left"] if to_left else above["right"]
    link["parent"] = parent
    if parent == NONE:
        forest.roots[tree] = item
    elif to_left:
        links[parent]["left"] = item
    else:
        links[parent]["right"] = item
    while link["parent"] != NONE and links[link["parent"]]["rank"] < link["rank"]:
        _lift(forest, tree, item)


@small_kernel
def remove(forest: Forest, tree: int, item: int) -> None:
    links = forest.links
    link = links[item]
    while link["left"] != NONE and link["right"] != NONE:
        left, right = link["left"], link["right"]
        _lift(forest, tree, left if links[left]["rank"] > links[right]["rank"] else right)
    parent = link["parent"]
    _replace_child(forest, tree, parent, item, max(link["left"], link["right"]))
    while parent != NONE and _update_least(forest, parent):
        parent = links[parent]["parent"]


@small_kernel
def first(forest: Forest, tree: int) -> int:
    item: int = forest.roots[tree]
    while item != NONE and forest.links[item]["left"] != NONE:
        item = forest.links[item]["left"]
    return item


@small_kernel
def last(forest: Forest, tree: int) -> int:
    item: int = forest.roots[tree]
    while item != NONE and forest.links[item]["right"] != NONE:
        item = forest.links[item]["right"]
    return item


@small_kernel
def before(forest: Forest, item: int) -> int:
    links = forest.links
    below: int = links[item]["left"]
    if below != NONE:
        while links[below]["right"] != NONE:
            below = links[below]["right"]
        return below
    parent: int = links[item]["parent"]
    while parent != NONE and links[parent]["left"] == item:
        item, parent = parent, links[parent]["parent"]
    return parent


@small_kernel
def after(forest: Forest, item: int, limit: int) -> int:
    """The next item whose value is at most the limit."""
    links = forest.links
    while True:
        below: int = links[item]["right"]
        if below != NONE and links[below]["least"] <= limit:
            break
        parent: int = links[item]["parent"]
        while parent != NONE and links[parent]["right"] == item:
            item, parent = parent, links[parent]["parent"]
        if parent == NONE or links[parent]["value"] <= limit:
            return parent
        item = parent
    while True:
        left = links[below]["left"]
        if left != NONE and links[left]["least"] <= limit:
            below = left
        elif links[below]["value"] <= limit:
            return below
        else:
            below = links[below]["right"]


@small_kernel
def _lift(forest: Forest, tree: int, item: int) -> None:
    """Rotate an item above its parent."""
    link = forest.links[item]
    parent = link["parent"]
    above = forest.links[parent]
    _replace_child(forest, tree, above["parent"], parent, item)
    if above["left"] == item:
        moved = above["left"] = link["right"]
        link["right"] = parent
    else:
        moved = above["right"] = link["left"]
        link["left"] = parent
    if moved != NONE:
        forest.links[moved]["parent"] = parent
    above["parent"] = item
    link["least"] = above["least"]
    _update_least(forest, parent)


@inline_kernel
def _replace_child(forest: Forest, tree: int, parent: int, old: int, new: int) -> None:
    if parent == NONE:
        forest.roots[tree] = new
    elif forest.links[parent]["left"] == old:
        forest.links[parent]["left"] = new
    else:
        forest.links[parent]["right"] = new
    if new != NONE:
        forest.links[new]["parent"] = parent


@inline_kernel
def _update_least(forest: Forest, item: int) -> bool:
    """Whether it changed."""
    link = forest.links[item]
    least = link["value"]
    if link["left"] != NONE:
        least = min(least, forest.links[link["left"]]["least"])
    if link["right"] != NONE:
        least = min(least, forest.links[link["right"]]["least"])
    changed: bool = least != link["least"]
    link["least"] = least
    return changed
