"""Results in, Plotly figures and pyvis networks out. They work in a notebook too."""
