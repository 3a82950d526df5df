package stomp_test

import "testing"

func TestAClientThatEscapesNothingKeepsItsHeaders(t *testing.T) {
	f := start(t)
	for _, version := range []string{"1.1", "1.2"} {
		c := f.connect("accept-version:" + version)
		c.Raw("SUBSCRIBE\nid:1\n" + orders + "\nselector:name LIKE 'a\\_%' ESCAPE '\\'\n\n\x00")
		c.Raw("SEND\n" + orders + "\nname:abc\n\nother\x00")
		c.Raw(" \t\n SEND \n" + orders + "\nname:a_c\nfile:D:\\in\\new.csv\ncity:K\xf6ln\nurgent\namq-msg-type:text\n\ngr\xfcn\x00")
		m := c.Expect("grün", `file:D:\in\new.csv`, "city:Köln", "content-length:")
		if _, found := m.Lookup("urgent"); !found {
			t.Errorf("the header without a colon is not among %q", m.Headers)
		}
		c.Do("DISCONNECT", "")
	}
	f.expectLeft("other", "other")
}

func TestALoginMayBeEscapedAndPadded(t *testing.T) {
	answer := start(t).dial().Connect("accept-version:1.2", `client-id: a\cb`, "heart-beat:-1,-1")
	if answer.Get("session") != "a:b" || answer.Get("heart-beat") != "0,0" {
		t.Errorf("got %q", *answer)
	}
}

func TestSubscriptionsMayShareAnID(t *testing.T) {
	f := start(t)
	for _, version := range []string{"1.0", "1.1", "1.2"} {
		c := f.connect("accept-version:" + version)
		queues := []string{orders, "destination:/queue/other"}
		for _, queue := range queues {
			c.Do("SUBSCRIBE", "", queue, "id:1", "ack:client")
		}
		for _, queue := range queues {
			c.Do("SEND", "a", queue)
			c.Do("ACK", "", naming(c.Expect("a", queue, "subscription:1"))...)
		}
		c.Do("UNSUBSCRIBE", "", "id:1")
		c.Do("SEND", "b", orders)
		c.Do("ACK", "", naming(c.Expect("b"))...)
		c.Do("UNSUBSCRIBE", "", "id:1")
		f.refused(c.Try("UNSUBSCRIBE", "", "id:1"), "no subscription")
	}
	f.expectLeft()
}

func TestOptionsAfterANameAreNoPartOfIt(t *testing.T) {
	c := start(t).connect()
	c.Do("SUBSCRIBE", "", orders+"?consumer.prefetchSize=1", "id:1")
	c.Do("SEND", "a", "destination:/queue/other,/queue/orders?a=b,c", "reply-to:/topic/back?consumer.retroactive=true")
	c.Expect("a", orders, "reply-to:/topic/back")
}

func TestAnOptionThatIsNoNumberKeepsItsDefault(t *testing.T) {
	f := start(t)
	c := f.connect()
	c.Do("SUB", "", orders, "id:1", "ack:AUTO", "activemq.prefetchSize:undefined", "activemq.priority:200")
	f.send("a")
	c.Expect("a", "ack:")
	c.Do("UNSUB", "", "id:1")
	f.expectLeft()
}

func TestATransactionTakesItsAcknowledgementsInAnyOrder(t *testing.T) {
	f := start(t)
	for _, version := range []string{"1.0", "1.1", "1.2"} {
		for _, mode := range []string{"client", "client-individual"} {
			f.send("a", "b", "c", "d")
			c := f.connect("accept-version:" + version)
			c.Do("SUBSCRIBE", "", orders, "id:1", "ack:"+mode)
			first, second, third := c.Expect("a"), c.Expect("b"), c.Expect("c")
			for _, end := range []string{"ABORT", "COMMIT"} {
				c.Do("BEGIN", "", "transaction:t")
				c.Do("ACK", "", naming(third, "transaction:t")...)
				c.Do("ACK", "", naming(first, "transaction:t")...)
				c.Do("ACK", "", naming(second, "transaction:t")...)
				c.Do("ACK", "", naming(second, "transaction:t")...)
				f.refused(c.Try("ACK", "", naming(first)...), "unexpected ACK")
				c.Do(end, "", "transaction:t")
			}
			c.Do("DISCONNECT", "")
			f.expectLeft("d")
		}
	}
}

func TestAnACKMayCarryTheContentLengthOfItsMessage(t *testing.T) {
	f := start(t)
	c := f.connect()
	c.Do("SUBSCRIBE", "", orders, "id:1", "ack:client")
	c.Do("SEND", "bytes", orders, "content-length:5")
	c.Do("ACK", "", naming(c.Expect("bytes"), "content-length:5")...)
	c.Do("DISCONNECT", "")
	f.expectLeft()
}
