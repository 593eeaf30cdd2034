package host

import "fmt"

// Refused is a state that, with the arguments that it has, may never be able to work here. A check reports it, as it does a state that is not there.
type Refused interface {
	Refusal() error
}

// NeedsDaemon says why one of Salt's modules cannot work without its daemons, and what does instead.
// For any other module it returns nil.
func NeedsDaemon(module string) error {
	var instead string
	switch module {
	case "schedule":
		instead = "run the command from cron.present or a systemd timer, or run pinch itself from one"
	case "beacon", "beacons":
		instead = "watch files with a systemd path unit, and the rest with a monitoring agent"
	case "reactor":
		instead = "react within a run with onchanges or watch, or have what sees the event call `pinch api`"
	default:
		return nil
	}
	return fmt.Errorf("%s needs a daemon of Salt's, and pinch has none; instead, %s", module, instead)
}
