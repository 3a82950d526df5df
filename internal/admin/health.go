package admin

import (
	"fmt"

	"github.com/godwit-mq/godwit/internal/core/inspect"
)

// Health tells whether the broker can do its work. That it answers at all shows that the process is alive.
type Health struct {
	// Ready is set while it takes clients. A broker at a limit is still ready, as only consumers can bring it back.
	Ready bool   `json:"ready"`
	Role  string `json:"role"`
	// Problems are sentences. There is none if all is well.
	Problems []string `json:"problems"`
}

// Health works on a standby too, and costs the same however much the broker holds.
func (a *Admin) Health() Health {
	b := a.options.Broker()
	if b == nil {
		problem := "This broker is standing by."
		if waiting := a.status().Waiting; waiting != "" {
			problem = fmt.Sprintf("This broker is standing by, and waits for %s.", waiting)
		}
		return Health{Role: RoleStandby, Problems: []string{problem}}
	}
	h := Health{Ready: true, Role: RoleMaster, Problems: []string{}}
	check := func(setting string, u inspect.Usage) {
		if u.LimitBytes > 0 && u.Bytes >= u.LimitBytes {
			h.Problems = append(h.Problems, fmt.Sprintf("%s has reached its limit of %s.", setting, bytesText(u.LimitBytes)))
		}
	}
	r := b.Inspect.Resources()
	check("memoryUsage", r.Memory)
	check("storeUsage", r.Store)
	check("tempUsage", r.Temp)
	for _, member := range a.status().Members {
		if member.Self || member.Reachable {
			continue
		}
		name := "A replica"
		if a.Has(Monitor) {
			name = "The replica " + member.Address
		}
		h.Problems = append(h.Problems, name+" is unreachable, so fewer further failures can be survived.")
	}
	return h
}
