"""By submission."""

from schedlab_core.scheduling.orders.base import BuiltInOrder, Order

ORDER = BuiltInOrder(lambda ranking, _: Order(ranking))
