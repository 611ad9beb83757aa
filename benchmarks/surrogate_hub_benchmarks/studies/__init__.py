"""The built-in studies. A suite names one of these modules, and the harness takes its `STUDY`."""
