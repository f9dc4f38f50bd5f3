"""Looking into jobs that are not idle: holds, history, timelines, output and use."""
