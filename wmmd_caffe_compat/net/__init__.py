"""From a prototxt to a graph, and from the graph to a torch module."""
