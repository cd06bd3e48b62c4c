"""How the runs are computed: tasks, workers, and stopping."""
