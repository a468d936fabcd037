// Package partition has only tests. They run the real binary in network namespaces of
// their own, cut workers off from the service, and give the history to the oracle.
//
// They need root, ip (iproute2) and nft (nftables). Without those they are skipped, unless CI=true.
package partition
