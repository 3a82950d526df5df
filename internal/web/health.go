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

func mountHealth(mux *http.ServeMux, parts Parts) {
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, http.StatusOK, map[string]string{"status": "ok"})
	})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		status, role := http.StatusServiceUnavailable, admin.RoleStandby
		if parts.Master && parts.Admin.Health().Ready {
			status, role = http.StatusOK, admin.RoleMaster
		}
		writeJSON(w, status, Readiness{role, parts.Admin.Cluster().Lag})
	})
}
