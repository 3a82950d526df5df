package wire

import (
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
)

// Response tells that the command with the id Correlation succeeded.
type Response struct {
	Base
	Correlation int32
}

func (*Response) code() byte { return typeResponse }

func (v *Response) fields(c *coder) {
	v.Base.fields(c)
	c.int32(&v.Correlation)
}

// ExceptionResponse tells that a command failed.
type ExceptionResponse struct {
	Response
	Exception Exception
}

func (*ExceptionResponse) code() byte { return typeExceptionResponse }

func (v *ExceptionResponse) fields(c *coder) {
	v.Response.fields(c)
	c.exception(&v.Exception)
}

// IntegerResponse carries the vote of a prepared transaction.
type IntegerResponse struct {
	Response
	Result int32
}

func (*IntegerResponse) code() byte { return typeIntegerResponse }

func (v *IntegerResponse) fields(c *coder) {
	v.Response.fields(c)
	c.int32(&v.Result)
}

// DataArrayResponse lists the prepared transactions. A nil list is sent as null, which clients do not expect.
type DataArrayResponse struct {
	Response
	Transactions []info.Transaction
}

func (*DataArrayResponse) code() byte { return typeDataArrayResponse }

func (v *DataArrayResponse) fields(c *coder) {
	v.Response.fields(c)
	array(c, &v.Transactions, func(c *coder, id *info.Transaction) { c.transaction(id, inline) })
}

// ConnectionError reports the failure of a command that wanted no response.
type ConnectionError struct {
	Base
	Exception  Exception
	Connection string
}

func (*ConnectionError) code() byte { return typeConnectionError }

func (v *ConnectionError) fields(c *coder) {
	v.Base.fields(c)
	c.exception(&v.Exception)
	c.connectionID(&v.Connection, inline)
}

// ProducerAck gives part of its window back to a producer.
type ProducerAck struct {
	Base
	Producer message.ClientID
	Bytes    int32
}

func (*ProducerAck) code() byte { return typeProducerAck }

func (v *ProducerAck) fields(c *coder) {
	v.Base.fields(c)
	c.producerID(&v.Producer, inline)
	c.int32(&v.Bytes)
}
