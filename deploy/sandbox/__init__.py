"""A real Kubernetes control plane on loopback, with the chart installed and simulated GPU nodes."""
