package web

import (
	"net/http"

	"github.com/godwit-mq/godwit/internal/admin"
)

// Readiness is a broker's place among those that share a store. It is shown without a login, so it names no host.
type Readiness struct {
	// Role is master or standby.
	Role string `json:"role"`
	// Lag is how many entries of a replicated log this broker has yet to store. It is nil if that is unknown.
	Lag *uint64 `json:"lag,omitempty"`
}

func mountHealth(all *router, parts Parts) {
	all.handle("GET /healthz", func(w http.ResponseWriter, _ *http.Request, _ *admin.Admin) {
		writeJSON(w, http.StatusOK, map[string]string{"status": "ok"})
	})
	all.handle("GET /readyz", func(w http.ResponseWriter, r *http.Request, _ *admin.Admin) {
		monitor := parts.Admin.As(admin.Caller{Role: admin.Monitor})
		cluster, _ := monitor.Cluster() // A monitor is not refused.
		state, ready := Readiness{admin.RoleStandby, cluster.Lag}, cluster.Following
		if parts.Master && monitor.Health().Ready {
			state.Role, ready = admin.RoleMaster, true
		}
		switch wanted := r.URL.Query().Get("role"); {
		case wanted != "" && wanted != admin.RoleMaster:
			writeJSON(w, http.StatusBadRequest, Problem{"give role=master to ask for the master alone, or no role"})
		case ready && (wanted == "" || wanted == state.Role):
			writeJSON(w, http.StatusOK, state)
		default:
			writeJSON(w, http.StatusServiceUnavailable, state)
		}
	})
}
