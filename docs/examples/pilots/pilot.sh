#!/bin/sh
# Stands in for a pilot, which would fetch work and run it.
echo "worker $2 of queue $1 found no work"
