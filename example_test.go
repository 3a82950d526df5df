package godwit_test

import (
	"context"
	"fmt"
	"log"
	"net"
	"os"
	"strings"

	"github.com/godwit-mq/godwit"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// A broker in memory, and a message through a queue.
func Example() {
	ctx := context.Background()
	broker, err := godwit.Start(ctx, godwit.Options{})
	check(err)
	defer func() { check(broker.Close()) }()
	conn, err := broker.Connect(godwit.Login{})
	check(err)

	check(conn.Send(ctx, "orders", godwit.Message{Body: "one kettle", Properties: map[string]any{"total": 30}}))
	check(conn.Send(ctx, "orders", godwit.Message{Body: "two sofas", Properties: map[string]any{"total": 900}}))

	large, err := conn.Subscribe(ctx, "orders", godwit.ConsumerOptions{Selector: "total > 100"})
	check(err)
	order, err := large.Receive(ctx)
	check(err)
	fmt.Println(order.Body)
	check(order.Ack())
	// Output: two sofas
}

// A durable subscription on a folder keeps its messages through a restart.
func ExampleConn_Subscribe_durable() {
	ctx := context.Background()
	folder, err := os.MkdirTemp("", "godwit")
	check(err)
	defer func() { check(os.RemoveAll(folder)) }()
	start := func() (*godwit.Broker, *godwit.Conn, *godwit.Consumer) {
		broker, err := godwit.Start(ctx, godwit.Options{Data: folder})
		check(err)
		conn, err := broker.Connect(godwit.Login{ClientID: "ledger"})
		check(err)
		prices, err := conn.Subscribe(ctx, "topic://prices.>", godwit.ConsumerOptions{Durable: "all", AutoAck: true})
		check(err)
		return broker, conn, prices
	}

	broker, conn, prices := start()
	check(prices.Close())
	check(conn.Send(ctx, "topic://prices.tea", godwit.Message{Body: "3.20"}))
	check(broker.Close())

	broker, _, prices = start()
	price, err := prices.Receive(ctx)
	check(err)
	fmt.Println(price.Destination, price.Body)
	check(broker.Close())
	// Output: topic://prices.tea 3.20
}

// A message leaves one queue exactly if its successor enters another.
func ExampleConn_Begin() {
	ctx := context.Background()
	broker, err := godwit.Start(ctx, godwit.Options{})
	check(err)
	defer func() { check(broker.Close()) }()
	conn, err := broker.Connect(godwit.Login{})
	check(err)
	check(conn.Send(ctx, "orders", godwit.Message{Body: "one kettle"}))
	both, err := conn.Subscribe(ctx, "orders,invoices", godwit.ConsumerOptions{})
	check(err)
	order, err := both.Receive(ctx)
	check(err)

	tx, err := conn.Begin()
	check(err)
	check(tx.Ack(order))
	check(tx.Send(ctx, "invoices", godwit.Message{Body: fmt.Sprint("please pay for ", order.Body)}))
	check(tx.Commit(ctx))

	invoice, err := both.Receive(ctx)
	check(err)
	fmt.Println(invoice.Destination, invoice.Body)
	// Output: queue://invoices please pay for one kettle
}

// A test gives the code under test a broker on a free port, and sees what it sends.
func ExampleBroker_URLs() {
	ctx := context.Background()
	broker, err := godwit.Start(ctx, godwit.Options{Listen: []string{"stomp://127.0.0.1:0"}})
	check(err)
	defer func() { check(broker.Close()) }()

	socket, err := net.Dial("tcp", strings.TrimPrefix(broker.URLs()[0], "stomp://"))
	check(err)
	defer func() { check(socket.Close()) }()
	_, err = fmt.Fprint(socket, "CONNECT\n\n\x00", "SEND\ndestination:/queue/greetings\n\nhello\x00")
	check(err)

	conn, err := broker.Connect(godwit.Login{})
	check(err)
	greetings, err := conn.Subscribe(ctx, "greetings", godwit.ConsumerOptions{AutoAck: true})
	check(err)
	greeting, err := greetings.Receive(ctx)
	check(err)
	fmt.Println(greeting.Body)
	// Output: hello
}
