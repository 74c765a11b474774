#!/usr/bin/python3
"""Serves the launch line in its argument at rtsp://127.0.0.1:PORT/test, and prints the port."""

import sys

import gi  # type: ignore[import-not-found]

gi.require_versions({"Gst": "1.0", "GstRtsp": "1.0", "GstRtspServer": "1.0"})
from gi.repository import GLib, Gst, GstRtsp, GstRtspServer  # type: ignore[import-not-found]

Gst.init(None)
factory = GstRtspServer.RTSPMediaFactory()
factory.set_launch(sys.argv[1])
factory.set_protocols(GstRtsp.RTSPLowerTrans.TCP)  # So that no UDP port is opened
server = GstRtspServer.RTSPServer(address="127.0.0.1", service="0")
server.get_mount_points().add_factory("/test", factory)
server.attach(None)
print(server.get_bound_port(), flush=True)
GLib.MainLoop().run()
