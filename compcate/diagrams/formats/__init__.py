"""The files that diagrams come in: DAGitty, DOT, BIF and XDSL."""
