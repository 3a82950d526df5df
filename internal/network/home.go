package network

import "strings"

// LeadsHome reports whether the bridge was given up because its address is this broker's own. That is no fault:
// brokers often share one list of addresses.
func (s Status) LeadsHome() bool {
	return s.State == Abandoned && strings.HasSuffix(s.LastError, errSelf.Error())
}
