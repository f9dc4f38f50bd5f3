"""Why a job is idle: a file per gate, a function per cause."""
