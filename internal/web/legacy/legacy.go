// Package legacy serves the XML listings of ActiveMQ's console, which Telegraf and Datadog read.
package legacy

import (
	"encoding/xml"
	"net/url"
	"strconv"
	"strings"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/web/mbean"
)

type listing[T any] struct {
	XMLName xml.Name
	Items   []T
}

type destinationItem struct {
	XMLName xml.Name
	Name    string `xml:"name,attr"`
	Stats   struct {
		Size      int64 `xml:"size,attr"`
		Consumers int64 `xml:"consumerCount,attr"`
		Enqueued  int64 `xml:"enqueueCount,attr"`
		Dequeued  int64 `xml:"dequeueCount,attr"`
	} `xml:"stats"`
	Feed *feedLinks `xml:"feed"`
}

type feedLinks struct {
	Atom string `xml:"atom"`
	RSS  string `xml:"rss"`
}

// Queues returns the document of queues.jsp.
func Queues(a *admin.Admin) (any, error) { return destinations(a, destination.Queue, "queues") }

// Topics returns the document of topics.jsp.
func Topics(a *admin.Admin) (any, error) { return destinations(a, destination.Topic, "topics") }

func destinations(a *admin.Admin, kind destination.Kind, root string) (any, error) {
	found, err := a.Destinations(admin.Query{Kind: kind})
	items := make([]destinationItem, len(found.Items))
	for i := range items {
		item, d := &items[i], &found.Items[i]
		item.XMLName.Local, item.Name = d.Kind, d.Name
		item.Stats.Size, item.Stats.Consumers, item.Stats.Enqueued, item.Stats.Dequeued = d.Size, d.Consumers, d.Enqueued, d.Dequeued
		if kind == destination.Queue {
			feed := "queueBrowse/" + url.PathEscape(d.Name) + "?view=rss&feedType="
			item.Feed = &feedLinks{feed + "atom_1.0", feed + "rss_2.0"}
		}
	}
	return listing[destinationItem]{xml.Name{Local: root}, items}, err
}

type subscriberItem struct {
	XMLName     xml.Name `xml:"subscriber"`
	ClientID    string   `xml:"clientId,attr"`
	Name        string   `xml:"subscriptionName,attr"`
	Connection  string   `xml:"connectionId,attr"`
	Destination string   `xml:"destinationName,attr"`
	Selector    string   `xml:"selector,attr"`
	Active      string   `xml:"active,attr"`
	Stats       struct {
		Figures []xml.Attr `xml:",any,attr"`
	} `xml:"stats"`
}

// Subscribers returns the document of subscribers.jsp, which lists the durable subscriptions.
func Subscribers(a *admin.Admin) (any, error) {
	consumers, err := a.Consumers(admin.Query{})
	if err != nil {
		return nil, err
	}
	connections := map[[2]string]string{}
	for i := range consumers.Items {
		if c := &consumers.Items[i]; c.Subscription != "" {
			// A subscription that all clients share has no client id.
			connections[[2]string{c.ClientID, c.Subscription}], connections[[2]string{"", c.Subscription}] = c.Connection, c.Connection
		}
	}
	found, err := a.Subscriptions(admin.Query{})
	items := make([]subscriberItem, len(found.Items))
	for i := range items {
		item, s := &items[i], &found.Items[i]
		*item = subscriberItem{ClientID: s.ClientID, Name: s.Name, Connection: "NOTSET", Active: "no", Selector: s.Selector,
			Destination: destination.Parse(s.Destination, destination.Topic).Path}
		if s.Active {
			item.Connection, item.Active = connections[[2]string{s.ClientID, s.Name}], "yes"
		}
		for _, figure := range mbean.Subscription {
			item.Stats.Figures = append(item.Stats.Figures, xml.Attr{
				Name: xml.Name{Local: strings.ToLower(figure.Name[:1]) + figure.Name[1:]}, Value: strconv.FormatFloat(figure.Read(s), 'f', -1, 64),
			})
		}
	}
	return listing[subscriberItem]{xml.Name{Local: "subscribers"}, items}, err
}
