"""The browser view: an ordinary ROS node that shows and steers a run through a local web page."""
