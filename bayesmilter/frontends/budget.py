"""What all of a worker's clients may use between them."""

from collections import Counter

from bayesmilter.config.listeners import Limits


class Budget:
    """Each `take` that returns True must be given back."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._bytes = 0
        self._connections = 0
        self._by_client: Counter[str] = Counter()

    def take_connection(self, client: str = "") -> bool:
        """Postfix's own connections name no client, and have only the overall limit."""
        crowded = client and self._by_client[client] >= self._limits.connections_per_client
        if crowded or self._connections >= self._limits.connections:
            return False
        self._connections += 1
        self._by_client[client] += 1
        return True

    def give_connection(self, client: str = "") -> None:
        self._connections -= 1
        self._by_client[client] -= 1
        if not self._by_client[client]:
            del self._by_client[client]

    def take_bytes(self, count: int) -> bool:
        if self._bytes + count > self._limits.buffered_bytes:
            return False
        self._bytes += count
        return True

    def give_bytes(self, count: int) -> None:
        self._bytes -= count


class Buffer:
    """One message as it arrives. Past a limit it keeps nothing, and says which limit that was."""

    def __init__(self, budget: Budget, limit: int) -> None:
        self.too_large = False
        self.no_room = False
        self._budget = budget
        self._limit = limit
        self._pieces: list[bytes] = []
        self._size = 0
        self._taken = 0

    def add(self, data: bytes) -> None:
        self._size += len(data)
        self.too_large = self._size > self._limit
        if not (self.too_large or self.no_room) and self._budget.take_bytes(len(data)):
            self._taken += len(data)
            # A sender that drips bytes must not cost an object for each.
            if self._pieces and len(self._pieces[-1]) < 1024:
                self._pieces[-1] += data
            else:
                self._pieces.append(data)
        else:
            self.no_room = not self.too_large
            self.close()

    def content(self) -> bytes:
        """Hands the message over. It counts against the budget until `close`."""
        content, self._pieces = b"".join(self._pieces), []
        return content

    def close(self) -> None:
        self._budget.give_bytes(self._taken)
        self._pieces, self._taken = [], 0
