package tlsfault

import (
	"crypto/x509"
	"time"
)

// clockNoise covers the Date header's whole seconds, and a slow reply.
const clockNoise = time.Minute

// Clock is this machine's time at one moment, and how far the server's was ahead of it.
type Clock struct {
	Now  time.Time
	Skew time.Duration
}

// Compare takes the server's time from a Date header. It is zero where there was none.
func Compare(now, server time.Time) Clock {
	skew := server.Sub(now)
	if server.IsZero() || skew.Abs() <= clockNoise {
		skew = 0
	}
	return Clock{Now: now, Skew: skew}
}

// ServerNow is the time by which the server judges a credential.
func (c Clock) ServerNow() time.Time { return c.Now.Add(c.Skew) }

// IsAtFault is true of a certificate from the future, and of one on which the two clocks disagree.
func (c Clock) IsAtFault(certificate *x509.Certificate) bool {
	disagree := IsValidAt(certificate, c.Now) != IsValidAt(certificate, c.ServerNow())
	return disagree || c.Now.Before(certificate.NotBefore)
}

// IsValidAt looks at the dates alone.
func IsValidAt(certificate *x509.Certificate, now time.Time) bool {
	return !now.Before(certificate.NotBefore) && !now.After(certificate.NotAfter)
}
