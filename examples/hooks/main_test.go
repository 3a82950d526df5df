package main

import (
	"errors"
	"testing"

	"github.com/godwit-mq/godwit"
)

func TestATeamLogsInWithItsKeyAndUsesOnlyItsOwnDestinations(t *testing.T) {
	check := func(err, want error) {
		t.Helper()
		if !errors.Is(err, want) {
			t.Fatalf("got %v, want %v", err, want)
		}
	}
	t.Setenv("TEAM_KEY_billing", "its key")
	ctx := t.Context()
	broker, err := godwit.Start(ctx, godwit.Options{Hooks: hooks})
	check(err, nil)
	defer func() { check(broker.Close(), nil) }()

	for _, wrong := range []godwit.Login{{}, {User: "billing", Password: "a guess"}, {User: "shipping"}} {
		_, err = broker.Connect(wrong)
		check(err, godwit.ErrDenied)
	}
	conn, err := broker.Connect(godwit.Login{User: "billing", Password: "its key"})
	check(err, nil)
	check(conn.Send(ctx, "shipping.orders", godwit.Message{Body: "{}"}), godwit.ErrDenied)
	check(conn.Send(ctx, "billing.orders", godwit.Message{Body: "no JSON"}), godwit.ErrDenied)
	check(conn.Send(ctx, "billing.orders", godwit.Message{Body: "{}"}), nil)

	orders, err := conn.Subscribe(ctx, "billing.orders", godwit.ConsumerOptions{AutoAck: true})
	check(err, nil)
	order, err := orders.Receive(ctx)
	check(err, nil)
	if order.Body != "{}" || order.Properties["team"] != "billing" {
		t.Errorf("got %+v", order.Message)
	}
}
