// Package bench holds the benchmarks behind `make bench`. They time whole
// commands against OpenSSH on a disposable Debian host, so they need root.
package bench
