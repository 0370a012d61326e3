"""From a DVP camera's pins to rotating frame buffers. `capture.Capture` joins the parts."""
