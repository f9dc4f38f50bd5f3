"""Job Router routes, and the trail of a routed job."""
