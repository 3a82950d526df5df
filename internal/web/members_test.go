package web_test

import (
	"net"
	"testing"

	"github.com/godwit-mq/godwit/internal/server"
	"github.com/godwit-mq/godwit/internal/server/servertest"
	"github.com/godwit-mq/godwit/internal/testkit"
)

func TestAReplicatedStoreRefusesBadChangesAsTheClientsFault(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil || listener.Close() != nil {
		t.Fatal(err)
	}
	self := listener.Addr().String()
	s := servertest.Start(t, func(o *server.Options) {
		o.Store.Backend = &server.Replicated{Bind: self, Peers: []string{self}, Secret: "secret"}
	})
	testkit.Await(t, "it leads", func() bool {
		answer, err := s.Try(t.Context(), "GET /readyz", "")
		return err == nil && answer.Status == 200
	})
	for _, e := range []exchange{
		{"/members/add", `{"address":"nonsense"}`, 400, "tcp://host:61619"},
		{"/members/remove", `{"address":"tcp://127.0.0.1:1"}`, 409, "not a member"},
		{"/members/remove", `{"address":"` + self + `"}`, 409, "majority"},
		{"/members/add", `{"address":"` + self + `"}`, 200, "{}"},
	} {
		e.run(t, s)
	}
}
