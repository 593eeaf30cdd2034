package controller

import "pinch/cmd/pinch/internal/control/extpillar"

// secretSources are the kinds of ext_pillar that read a store of secrets.
func (c *Controller) secretSources() extpillar.Sources { return nil }
