// Joins a UART to a UNIX socket of the shelf. Renode's own socket terminal would listen on every interface.
using System.Net.Sockets;
using System.Threading;
using Antmicro.Renode.Peripherals.UART;

namespace Antmicro.Renode.Cnuas {
  public static class WireExtensions {
    public static void WireTo(this IUART uart, string path) {
      var socket = new Socket(AddressFamily.Unix, SocketType.Stream, ProtocolType.Unspecified);
      socket.Connect(new UnixDomainSocketEndPoint(path));
      // Once the module has been pulled, what it sends is lost.
      uart.CharReceived += sent => socket.Send(new[] { sent }, 0, 1, SocketFlags.None, out _);
      new Thread(() => Receive(socket, uart)) { IsBackground = true }.Start();
    }

    private static void Receive(Socket socket, IUART uart) {
      var bytes = new byte[256];
      for (int size; (size = socket.Receive(bytes, 0, bytes.Length, SocketFlags.None, out _)) > 0;) {
        for (var at = 0; at < size; at++) {
          uart.WriteChar(bytes[at]);
        }
      }
    }
  }
}
