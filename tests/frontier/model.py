"""The classic strategies, written slowly and obviously, to check the frontier against."""

from dataclasses import dataclass, field


@dataclass(eq=False)
class State:
    depth: int
    """Of its links."""
    links: list


@dataclass
class Model:
    graph: dict
    strategy: str
    random: object
    window: int
    dive: bool
    max_pages: int
    max_depth: int
    jaw_width: int | None
    states: list = field(default_factory=lambda: [State(0, ["/"])])
    seen: set = field(default_factory=lambda: {"/"})
    settled: set = field(default_factory=set)
    diving_in: State | None = None
    drawn: State | None = None
    level: int = 0
    taken_from_level: int = 0

    def visits(self):
        """(path, depth) in order."""
        visits, done = [], 0
        while True:
            while len(visits) < min(done + self.window, self.max_pages) and self.open_states():
                state = self.choose()
                visits.append((state.links.pop(0), state.depth))
            if done == len(visits):
                return visits
            self.settle(*visits[done])
            done += 1

    def open_states(self):
        return [state for state in self.states if state.links]

    def choose(self):
        if not (self.dive and self.diving_in and self.diving_in.links):
            self.diving_in = getattr(self, self.strategy)(self.open_states())
        return self.diving_in

    def bfs(self, states):
        return states[0]

    rndbfs = bfs

    def dfs(self, states):
        return states[-1]

    def rndstate(self, states):
        if self.drawn not in states:
            self.drawn = self.random.choice(states)
        return self.drawn

    def jaw(self, states):
        levels = sorted({state.depth for state in states})
        if self.level not in levels or self.taken_from_level == self.jaw_width:
            deeper = [level for level in levels if level > self.level]
            self.level, self.taken_from_level = (deeper or levels)[0], 0
        self.taken_from_level += 1
        return next(state for state in states if state.depth == self.level)

    def settle(self, path, depth):
        if isinstance(self.graph.get(path), str):
            path = self.graph[path]
            self.seen.add(path)
            for state in self.states:
                state.links = [link for link in state.links if link != path]
        if path in self.settled or path not in self.graph:
            return
        self.settled.add(path)
        links = [link for link in dict.fromkeys(self.graph[path]) if link not in self.seen]
        if depth >= (min(self.max_depth, 15) if self.strategy == "jaw" else self.max_depth):
            links = []
        self.seen.update(links)
        if self.strategy == "rndbfs":
            self.random.shuffle(links)
        self.diving_in = State(depth + 1, links)
        self.states.append(self.diving_in)
