// Stand-ins, for timing alone, of the primitives for which Yosys has no delays.

// A single port is one side of the dual-port primitive.
module RAM64X1S (output O, input A0, A1, A2, A3, A4, A5, D, WCLK, WE);
    parameter [63:0] INIT = 0;
    parameter IS_WCLK_INVERTED = 0;
    RAM64X1D dual (
        .SPO(O), .D(D), .WCLK(WCLK), .WE(WE), .A0(A0), .A1(A1), .A2(A2), .A3(A3), .A4(A4), .A5(A5)
    );
endmodule

module RAM128X1S (output O, input A0, A1, A2, A3, A4, A5, A6, D, WCLK, WE);
    parameter [127:0] INIT = 0;
    parameter IS_WCLK_INVERTED = 0;
    RAM128X1D dual (.SPO(O), .D(D), .WCLK(WCLK), .WE(WE), .A({A6, A5, A4, A3, A2, A1, A0}));
endmodule

// As the slice builds it: four LUTs of 64 bits behind two levels of multiplexers. They share one
// write enable, which is one load.
module RAM256X1S (output O, input [7:0] A, input D, WCLK, WE);
    parameter [255:0] INIT = 0;
    parameter IS_WCLK_INVERTED = 0;
    wire [3:0] quarters;
    wire [1:0] halves;
    genvar n;
    for (n = 0; n < 4; n = n + 1)
        RAM64X1D quarter (
            .SPO(quarters[n]), .D(D), .WCLK(WCLK), .WE(n == 0 ? WE : 1'b0),
            .A0(A[0]), .A1(A[1]), .A2(A[2]), .A3(A[3]), .A4(A[4]), .A5(A[5])
        );
    for (n = 0; n < 2; n = n + 1)
        MUXF7 half (.O(halves[n]), .I0(quarters[2 * n]), .I1(quarters[2 * n + 1]), .S(A[6]));
    MUXF8 whole (.O(O), .I0(halves[0]), .I1(halves[1]), .S(A[7]));
endmodule

// The DRAM's read data leaves it from registers in the divided clock.
module ISERDESE2 (output Q1, Q2, Q3, Q4, Q5, Q6, Q7, Q8,
                  input BITSLIP, CE1, CLK, CLKB, CLKDIV, DDLY, RST);
    parameter DATA_RATE = "", DATA_WIDTH = 0, INTERFACE_TYPE = "", IOBDELAY = "";
    parameter NUM_CE = 0, SERDES_MODE = "";
    FDRE word (.Q(Q1), .C(CLKDIV), .CE(CE1), .D(DDLY), .R(RST));
    assign {Q2, Q3, Q4, Q5, Q6, Q7, Q8} = {7{Q1}};
endmodule
