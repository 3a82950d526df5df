package web

import (
	"net/http"

	"github.com/godwit-mq/godwit/internal/admin"
)

// Readiness is a broker's place among those that share a store. It is shown without a login, so it names no host.
type Readiness struct {
	// Role is master or standby.
	Role string `json:"role"`
	// Lag is how many entries of a replicated log this broker has yet to store.
	Lag uint64 `json:"lag"`
}

func mountHealth(all *router, parts Parts) {
	all.handle("GET /healthz", func(w http.ResponseWriter, _ *http.Request, _ *admin.Admin) {
		writeJSON(w, http.StatusOK, map[string]string{"status": "ok"})
	})
	all.handle("GET /readyz", func(w http.ResponseWriter, _ *http.Request, _ *admin.Admin) {
		monitor := parts.Admin.As(admin.Caller{Role: admin.Monitor})
		cluster, _ := monitor.Cluster() // A monitor is not refused.
		status, role := http.StatusServiceUnavailable, admin.RoleStandby
		if parts.Master && monitor.Health().Ready {
			status, role = http.StatusOK, admin.RoleMaster
		}
		writeJSON(w, status, Readiness{role, cluster.Lag})
	})
}
