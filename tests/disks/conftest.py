from agent.dra.conftest import node as dra_node  # noqa: F401
from agent.plugin.conftest import node  # noqa: F401
